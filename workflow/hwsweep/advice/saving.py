"""Saving advice, and never over a file of another kind."""

import json
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from hwsweep.advice.document import MOST_BYTES
from hwsweep.errors import HwsweepError
from hwsweep.files import check_writable, read_user_text, write_json

# All advice has these, on settings or on offloading.
_KEYS = {"format_version", "platform", "counter_source", "counters", "regions"}


def is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which may lead to a file that the program has written to."""
    is_descriptor = path.absolute().parent.resolve() in (Path("/dev"), Path("/dev/fd").resolve())
    return path.exists() and (is_descriptor or path.is_fifo() or path.is_char_device())


def require_free(path: Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """An argument such as --input=FILE names an input too."""
    if is_stream(path) and not (path.is_dir() or path.is_block_device()):
        return
    names = {name for each in inputs if each for name in (str(each), str(each).partition("=")[2])}
    if os.path.realpath(path) in map(os.path.realpath, filter(None, names)):
        raise HwsweepError(
            f"--json {path}: the command uses that file. Name one for the advice alone."
        )
    if path.exists() and not _is_advice_or_empty(path):
        raise HwsweepError(
            f"--json {path}: that is not earlier advice, so it stays. Name another file."
        )
    check_writable(Path(os.path.realpath(path)).parent)


def _is_advice_or_empty(path: Path) -> bool:
    if not stat.S_ISREG((state := path.stat()).st_mode):
        return False
    try:
        found = json.loads(read_user_text(path, MOST_BYTES)) if state.st_size else None
    except (HwsweepError, ValueError, RecursionError):
        return False
    return not state.st_size or (isinstance(found, dict) and found.keys() >= _KEYS)


def save(advice: BaseModel, path: Path | None) -> None:
    if not path:
        return
    if is_stream(path):
        with path.open("a") as stream:
            print(json.dumps(advice.model_dump(mode="json"), indent=1), file=stream)
        return
    # The program may have written it meanwhile.
    require_free(path)
    write_json(path.resolve(), advice.model_dump(mode="json"))
