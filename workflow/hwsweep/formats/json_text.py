"""JSON, with errors that name the file and the line."""

import json
from typing import Any

from hwsweep.formats.source import InputFile


def load_json(source: InputFile, text: str | None = None) -> Any:
    """`text` stands in for the file's own, where a reader has had to mend it."""
    text = source.text() if text is None else text
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise source.error(
            f"the JSON is damaged or cut off at column {error.colno} ({error.msg.lower()}). "
            "Mend it there, or copy the file again.",
            error.lineno,
        ) from None
    except (RecursionError, ValueError):
        raise source.error("the JSON nests too deeply or has a number too long to read.") from None
