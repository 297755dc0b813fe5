"""Opening files for Arrow, which would spell a path in UTF-8 whatever the locale."""

import os
from pathlib import Path

import pyarrow as pa


def arrow_file(path: Path, mode: str = "r") -> pa.OSFile:
    """Unbuffered, and closed with its last reference. For any path that a user may have chosen."""
    return pa.OSFile(os.fsencode(path), mode)
