"""The header and the Fortran module with which a user marks regions."""

from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.files import write_bytes

MARKERS = Path(__file__).parent / "include"


def copy_markers(folder: Path) -> list[Path]:
    """Copies none if one of them is there with other content."""
    contents = {folder / path.name: path.read_bytes() for path in sorted(MARKERS.iterdir())}
    if folder.exists() and not folder.is_dir():
        raise HwsweepError(f"{folder} is not a folder.")
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise HwsweepError(
                f"{path} differs from hwsweep's own, so nothing was copied. Move it away first."
            )
    for path, content in contents.items():
        if not path.exists():
            write_bytes(path, content)
    return list(contents)
