"""A harness's results, among whatever it and the program printed around them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hwsweep.formats.source import InputFile

_OBJECT = re.compile(r'(?:^|(?<=\}))[ \t]*\[?(?=\{\s*")', re.MULTILINE)


def documents(source: InputFile, text: str, key: str) -> Iterator[dict[str, Any]]:
    """The JSON objects that have `key`, one for each run that was appended to the file."""
    at = 0
    while start := _OBJECT.search(text, at):
        try:
            document, at = json.JSONDecoder().raw_decode(text, start.end())
        except json.JSONDecodeError as error:
            raise _damaged(source, error) from None
        except (RecursionError, ValueError):
            raise source.error("the JSON nests too deeply or has too long a number.") from None
        if key in document:
            yield document
        else:
            source.note(f"JSON without '{key}' at its top is left out")


def _damaged(source: InputFile, error: json.JSONDecodeError) -> Exception:
    if "}" in error.doc[error.pos :]:
        cause = (
            f"the JSON is damaged at column {error.colno} ({error.msg.lower()}). "
            "Mend it there, or delete what the program printed into it."
        )
    else:
        cause = (
            "the JSON is cut off, as when a run is killed. Run it again, or end the file "
            "with ]} after the last whole result."
        )
    return source.error(cause, error.lineno)
