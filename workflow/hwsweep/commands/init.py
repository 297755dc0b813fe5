"""Writing a new study folder."""

import logging
from importlib.resources import files
from pathlib import Path

from hwsweep.engine.launch import pipeline_folder
from hwsweep.errors import HwsweepError
from hwsweep.files import write_bytes

log = logging.getLogger(__name__)


def init_study(root: Path, preset: str) -> Path:
    for existing in (root / "config").glob("config.*"):
        raise HwsweepError(f"{existing} exists already. Edit it, or choose another folder.")
    presets = files("hwsweep.study") / "presets"
    path = root / "config/config.yaml"
    write_bytes(path, (presets / f"{preset}.yaml").read_bytes())
    if not (example := root / "regions/histogram.c").exists():
        write_bytes(example, (presets / example.name).read_bytes())
    # Not in the config itself, which may be published or copied to another machine.
    log.info("The pages that the config's comments name are in %s", pipeline_folder() / "docs")
    return path
