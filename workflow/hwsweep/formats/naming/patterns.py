"""Patterns such as runs/{region}_t{threads}.txt: the files that they name, and their values."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice, pairwise
from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.formats.archives.names import is_passed_over
from hwsweep.study.imports import LABELS, NUMBER

FIELD = re.compile(r"\{([^\W\d][\w.-]*)\}")
COMPRESSED = re.compile(r"\.(gz|bz2|xz)$")
_TOKEN = re.compile(r"\{[^}]*\}|(?<![^/])\*\*/|\*+|\[!?[^/][^\]/]*\]|[^{*?[]+|.", re.DOTALL)
_ARCHIVE = re.compile(r".*\.(zip|7z|tar|tgz|xls[xm])(\.(gz|bz2|xz|\d{3}))?", re.IGNORECASE)
_MOST_SPLITS = 2000

# Each field, with where it starts and ends in a name.
Split = tuple[tuple[str, int, int], ...]


def is_pattern(path: Path) -> bool:
    """An archive's member is one too, as only unpacking finds it."""
    steps = () if os.path.lexists(path) else _parted(path)[1]
    return bool(re.search(r"[{}*?[]", "/".join(steps))) or any(map(_ARCHIVE.fullmatch, steps[:-1]))


def files_named(path: Path) -> list[Path]:
    """The files, folders and archives that a path or a pattern stands for."""
    return NamePattern(path).paths if is_pattern(path) else [path]


def _parted(path: Path) -> tuple[Path, tuple[str, ...]]:
    """The folder that exists as typed, whatever is in its name, and the steps from there."""
    base = next((each for each in path.parents if os.path.isdir(each)), Path())  # noqa: PTH112
    return base, path.parts[len(base.parts) :]


class NamePattern:
    def __init__(self, path: Path) -> None:
        self.typed = str(path)
        self.base, steps = _parted(path)
        self.text = "/".join(steps)
        # Braces may be part of the files' own names.
        as_glob = self._glob(steps)
        self._tokens = _TOKEN.findall(self.text) if as_glob else self._checked_tokens()
        self._names = (
            {} if as_glob else {t: _field(t) for t in self._tokens if len(t) > 1 and t[0] == "{"}
        )
        self.fields = list(dict.fromkeys(self._names.values()))
        # Files near those that match, which the user may have meant too.
        self.missed: list[str] = []
        self.paths = as_glob or self._archives(steps) or self._with_fields(steps)
        self.takes_all = bool(as_glob)

    def _checked_tokens(self) -> list[str]:
        if re.search("[{}]", FIELD.sub("", self.text)):
            raise HwsweepError(
                f"{self.typed}: there is no such file, and as a pattern its braces are wrong. "
                "Each pair holds one name, as in runs/{region}_t{threads}.txt."
            )
        return _TOKEN.findall(self.text)

    def _glob(self, steps: Sequence[str]) -> list[Path]:
        found = glob.glob("/".join(steps), root_dir=self.base, recursive=True)  # noqa: PTH207
        return [self.base / each for each in sorted(found)]

    def _archives(self, steps: Sequence[str]) -> list[Path]:
        """Their members are matched once they are unpacked."""
        for at, step in enumerate(steps[:-1], 1):
            if _ARCHIVE.fullmatch(step):
                found = self._glob([FIELD.sub("?*", each) for each in steps[:at]])
                if files := list(filter(Path.is_file, found)):
                    return files
        return []

    def _with_fields(self, steps: Sequence[str]) -> list[Path]:
        if not self.fields:
            return []
        loose = ["*" if FIELD.search(step) else step for step in steps]
        near = {
            path
            for end in ("", ".gz", ".bz2", ".xz")
            for path in self._glob([*loose[:-1], loose[-1] + end])
        }
        found = []
        for path in sorted(near, key=_in_number_order):
            if self.splits(str(path)) and (path.is_dir() or not is_passed_over(path.name)):
                found.append(path)
            else:
                self.missed.append(str(path))
        if found and not any(map(Path.is_dir, found)):
            self.missed = [each for each in self.missed if not Path(each).is_dir()]
        return found

    def hint(self) -> str:
        """For where nothing matches."""
        near = f" It misses {self.missed[0]}, for one." if self.missed else ""
        return near + (" {threads} is a whole number." if near and "threads" in self.fields else "")

    def splits(self, name: str) -> list[Split]:
        """The ways in which it matches a file, or a folder or an archive that holds the file."""
        start = "" if self.base == Path() else str(self.base).rstrip("/") + "/"
        if not name.startswith(start):
            return []
        # A split archive goes by its whole name.
        tokens = _TOKEN.findall(re.sub(r"(?i)(\.(zip|7z))\.\d{3}/", r"\1/", self.text))
        for text in (COMPRESSED.sub("", name), name):
            matcher = _Matcher(tokens, self._names, text)
            if found := list(islice(matcher.splits(0, len(start), ()), _MOST_SPLITS)):
                return found
        return []

    def best_splits(self, names: Iterable[str]) -> dict[str, Split]:
        """Of the names that match. A field that can be a number in all of them is one."""
        ways = {name: found for name in names if (found := self.splits(name))}

        def numbers(name: str, split: Split) -> set[str]:
            return {f for f, value in values_in(name, split).items() if NUMBER.fullmatch(value)}

        numeric = set(self.fields) - {"platform", "region"}
        for name, found in ways.items():
            numeric &= set().union(*(numbers(name, split) for split in found))
        best = {}
        for name, found in ways.items():
            kept = [split for split in found if numbers(name, split) >= numeric] or found
            # It does not matter how a name is shared among several {repetition}.
            values = (values_in(name, split).items() for split in kept)
            settings = ({field: v for field, v in each if "/" not in v} for each in values)
            readings = list(dict.fromkeys(map(_shown, settings)))
            if len(readings) > 1 or len(found) == _MOST_SPLITS:
                raise HwsweepError(
                    f"{name}: the pattern '{self.text}' could give it {' or '.join(readings[:2])}. "
                    "Write more of the name into the pattern, with a pattern for each kind of "
                    "name, or rename the file."
                )
            best[name] = kept[0]
        return best


def values_in(name: str, split: Split) -> dict[str, str]:
    """Only {repetition} may stand for several parts of a name."""
    values = {field: name[start:end] for field, start, end in split}
    if runs := [name[start:end] for field, start, end in split if field == "repetition"]:
        values["repetition"] = "/".join(runs)
    return values


def with_fields(name: str, split: Split) -> str:
    """The name with each value replaced by its field."""
    for field, start, end in reversed(split):
        name = f"{name[:start]}{{{field}}}{name[end:]}"
    return name


def _field(token: str) -> str:
    name = token[1:-1]
    return (
        name.lower()
        if name.lower() in (*LABELS, "repetition", "threads")
        else name.removeprefix("param.")
    )


def _shown(values: dict[str, str]) -> str:
    return f"({', '.join(f'{field}={value}' for field, value in values.items())})"


def _in_number_order(path: Path) -> list[tuple[str, int]]:
    return [(text, int(number or -1)) for text, number in re.findall(r"(\D*)(\d*)", str(path))]


class _Matcher:
    def __init__(self, tokens: list[str], fields: dict[str, str], name: str) -> None:
        self._tokens, self._fields, self._name = tokens, fields, name
        names = [fields[token] for token in tokens if token in fields]
        self._repeated = {each for each in names if names.count(each) > 1} - {"repetition"}
        # Without these, a name that does not match would be tried in every split.
        self._dead_ends: set[tuple[object, ...]] = set()
        is_open = [token in fields or token[0] == "*" for token in tokens]
        # Between two such tokens, nothing shows where a number would be cut.
        self._open_after = [all(pair) for pair in pairwise([*is_open, False])]

    def splits(self, token: int, at: int, split: Split) -> Iterator[Split]:
        name = self._name
        if token == len(self._tokens):
            if name[at : at + 1] in ("", "/"):
                yield split
            return
        values = values_in(name, split)
        state = (token, at, *map(values.get, self._repeated))
        if state in self._dead_ends:
            return
        field, is_dead = self._fields.get(self._tokens[token]), True
        for end in self._ends(self._tokens[token], at):
            text = name[at:end]
            if self._open_after[token] and end and re.fullmatch(r"\d\d", name[end - 1 : end + 1]):
                continue
            clashes = field in self._repeated and values.get(field, text) != text
            if field and (not text.strip() or clashes):
                continue
            if field == "threads" and not re.fullmatch("[0-9]+", text):
                continue
            for found in self.splits(
                token + 1, end, (*split, (field, at, end)) if field else split
            ):
                is_dead = False
                yield found
        if is_dead:
            self._dead_ends.add(state)

    def _ends(self, token: str, at: int) -> Iterable[int]:
        name = self._name
        if token == "**/":
            return [at, *(end + 1 for end in range(at, len(name)) if name[end] == "/")]
        if token in self._fields or token[0] == "*":
            return range(at, f"{name}/".index("/", at) + 1)
        if token == "?" or (token[0] == "[" and len(token) > 1):
            return (
                [at + 1]
                if name[at : at + 1] != "/" and fnmatchcase(name[at : at + 1], token)
                else []
            )
        return [at + len(token)] if name.startswith(token, at) else []
