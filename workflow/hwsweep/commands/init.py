"""Writing a new study folder."""

from importlib.resources import files
from pathlib import Path

from hwsweep.errors import HwsweepError
from hwsweep.files import write_bytes


def init_study(root: Path, preset: str) -> Path:
    for existing in (root / "config").glob("config.*"):
        raise HwsweepError(f"{existing} exists already. Edit it, or choose another folder.")
    presets = files("hwsweep.study") / "presets"
    path = root / "config/config.yaml"
    write_bytes(path, (presets / f"{preset}.yaml").read_bytes())
    if not (example := root / "regions/histogram.c").exists():
        write_bytes(example, (presets / example.name).read_bytes())
    return path
