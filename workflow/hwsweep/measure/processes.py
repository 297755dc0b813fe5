"""Child processes: their environment, their output, and how they ended."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# A user, the batch system or a lack of memory sends these, so they say nothing of the program.
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def output_of(*command: str, timeout_s: float | None = None) -> str:
    """In English. Empty if the tool is missing or hangs."""
    env = os.environ | {"LC_ALL": "C"}
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=timeout_s
        )
        # It may name files.
        return os.fsdecode(done.stdout)
    return ""


def last_words(output: IO[bytes]) -> str:
    """The end of the file, on one line."""
    output.seek(max(0, output.seek(0, os.SEEK_END) - 4000))
    return " ".join(output.read().decode(errors="replace").split())


def ending(code: int, said: str) -> str:
    """Its signal or exit status, and what it said, if anything."""
    how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    return ": ".join(filter(None, (how, said)))


def preloading(library: Path, base: Mapping[str, str]) -> dict[str, str]:
    """The environment `base`, with the library loaded before any that it names."""
    added = {"LD_PRELOAD": str(library)}
    if " " in str(library):
        # LD_PRELOAD would split it there.
        added = {"LD_LIBRARY_PATH": str(library.parent), "LD_PRELOAD": library.name}
    # The address sanitizer would refuse to start behind another library.
    added["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    joined = {name: ":".join(filter(None, (ours, base.get(name)))) for name, ours in added.items()}
    return {**base, **joined}


@contextmanager
def environment_replaced(environment: Mapping[str, str]) -> Iterator[None]:
    """For the programs that are started meanwhile."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(environment)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
