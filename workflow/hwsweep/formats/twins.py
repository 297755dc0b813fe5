"""Names that look the same, or differ only in case, over all the files of an import."""

import logging
import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from hwsweep.formats.source import InputFile
from hwsweep.store.schema import PARAM

log = logging.getLogger(__name__)

_MOST_NOTES = 10


def visible(name: str) -> str:
    """With plain, single spaces, composed letters, and nothing of zero width."""
    if not name.isascii():
        kept = "".join(each for each in name if unicodedata.category(each) != "Cf")
        return " ".join(unicodedata.normalize("NFC", kept).split()) or name
    return " ".join(name.split()) or name


class Twins:
    def __init__(self) -> None:
        # By column: what each spelling becomes, and the first spelling in any case.
        self._known: dict[str, tuple[dict[str, str], dict[str, str]]] = {}
        self._notes = 0

    def merged(self, source: InputFile, column: str, names: pa.ChunkedArray) -> pa.ChunkedArray:
        if source.is_own or not pa.types.is_string(names.type):
            return names
        spellings, _ = self._known.setdefault(column, ({}, {}))
        distinct = pc.unique(names)
        # Sizes may be millions of numbers.
        distinct = distinct.filter(pc.match_substring_regex(distinct, r"[^\d.]")).to_pylist()
        for name in distinct:
            if name not in spellings:
                spellings[name] = self._settled(source, column, name)
        if not (changed := [name for name in distinct if spellings[name] != name]):
            return names
        at = pc.index_in(names, pa.array(changed))
        return pc.coalesce(pa.array([spellings[name] for name in changed]).take(at), names)

    def _settled(self, source: InputFile, column: str, name: str) -> str:
        kind, plain = re.sub(f"^{PARAM}", "value of ", column), visible(name)
        if plain != name:
            self._tell(
                source,
                f"the {kind} {name!a:.100} has invisible characters, and is read as '{plain:.100}'",
            )
        first = self._known[column][1].setdefault(plain.casefold(), plain)
        if first == plain:
            return plain
        if column == "platform":
            self._tell(
                source, f"the platform '{plain}' is taken as '{first}', which differs only in case"
            )
            return first
        # Names in C, such as IJK and ijk, can be different code.
        text = (
            f"the {kind} '{plain}' differs from '{first}' only in case, and stays apart; "
            "if they are one, spell them alike"
        )
        if self._tell(source, text):
            log.warning("%s: %s.", source.name, text)
        return plain

    def _tell(self, source: InputFile, text: str) -> bool:
        self._notes += 1
        is_told = self._notes <= _MOST_NOTES
        source.note(text if is_told else "more names differ only in case or invisible characters")
        return is_told
