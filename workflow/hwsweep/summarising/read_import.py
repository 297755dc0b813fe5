"""One import job: reading the files of an entry of `imports:`."""

import logging
import re
import shutil
from dataclasses import replace
from pathlib import Path

from hwsweep.errors import HwsweepError, and_more
from hwsweep.files import writing_to
from hwsweep.formats.index import read_index, write_index
from hwsweep.formats.reading import read_files
from hwsweep.project.imports import INDEX, PINNED_INDEX, entries, named_paths, typed_paths
from hwsweep.project.study import Study

log = logging.getLogger(__name__)


def _in_config_terms(message: str) -> str:
    """The readers name the options of `hwsweep import`."""
    message = re.sub(r"--column (\w+)=(NAME|\S*[^\s.,;])?", r"`columns: {\1: \2}`", message)
    message = re.sub(r"--param ([^\s=]+)=(\S*[^\s.,;])", r"`parameters: {\1: \2}`", message)
    options = r"--(platform|region|size|time-unit|decimal|counter-source|column)\b"
    return re.sub(
        options, lambda m: f"`{m[1].replace('-', '_')}{'s' * (m[1] == 'column')}:`", message
    )


def read_entry(study: Study, key: str) -> None:
    entry, folder = entries(study)[key], study.layout.imported(key)
    log.info("import %s%s", ", ".join(entry.files[:3]), and_more(entry.files, 3))
    paths = named_paths(study, entry)
    if len(paths) == 1 and (paths[0] / PINNED_INDEX).is_file():
        _copy_as_read(paths[0] / PINNED_INDEX, folder / INDEX)
        return
    try:
        files = read_files(typed_paths(study, entry), entry, folder, fingerprints=True)
    except HwsweepError as error:
        # A pattern that it offers starts from the study folder, as the entry's paths do.
        message = str(error).replace(f"pattern '{study.layout.root}/", "pattern '")
        raise HwsweepError(_in_config_terms(message)) from None
    files = [replace(each, notes=list(map(_in_config_terms, each.notes))) for each in files]
    write_index(folder / INDEX, files)


def _copy_as_read(index: Path, copy: Path) -> None:
    with writing_to(copy.parent):
        for name in (Path(file.piece).name for file in read_index(index)):
            shutil.copyfile(index.parent / name, copy.parent / name)
        shutil.copyfile(index, copy)
