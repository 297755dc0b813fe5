"""The command that the workflow's rules run, in the study folder.

Each stage is imported only when it is asked for: a measuring node needs no learning library.
"""

import argparse
import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from hwsweep.cli.guard import guarded
from hwsweep.errors import HwsweepError, suggestion
from hwsweep.jobs.lifetime import end_with_parent, reduce_gc
from hwsweep.jobs.messages import show_messages
from hwsweep.jobs.stages import ANALYSIS_JOB, JOBS

if TYPE_CHECKING:
    from hwsweep.project.study import Study

_MEASURING = ("probe", "pilot", "collect")


class _Without:
    """Hides modules that pyarrow loads if it can, and does without."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def find_spec(self, name: str, *_: object) -> None:
        if name in self._names:
            raise ModuleNotFoundError(name)


@contextmanager
def _starting_lightly() -> Iterator[None]:
    """A short shard would otherwise spend much of its time loading what it never uses."""
    # OpenBLAS would start a spinning thread on every core, and pydantic open every package.
    quiet = {"OPENBLAS_NUM_THREADS": "1", "PYDANTIC_DISABLE_PLUGINS": "__all__"}
    added = {name: value for name, value in quiet.items() if name not in os.environ}
    os.environ.update(added)
    clouds = (f"pyarrow._{name}" for name in ("azurefs", "gcsfs", "hdfs", "s3fs"))
    sys.meta_path.insert(0, _Without(*clouds))
    gc.disable()
    try:
        yield
    finally:
        # A region that calls OpenBLAS should follow the sweep's thread count.
        for name in added:
            del os.environ[name]
        gc.freeze()
        gc.enable()


def _open_study(arguments: argparse.Namespace) -> "Study":
    from hwsweep.project.study import open_study

    in_a_run = bool(arguments.parent or arguments.batch)
    study = open_study(Path(), as_run=in_a_run, partial=arguments.partial)
    if arguments.stage in _MEASURING and not in_a_run:
        (name,) = arguments.names
        _require_known(study, arguments.stage, name)
        if "SLURMD_NODENAME" not in os.environ:
            from hwsweep.project.here import require_wish_to_measure_here

            require_wish_to_measure_here(study, [name.partition("/")[0]])
    return study


def _require_known(study: "Study", stage: str, name: str) -> None:
    """A user types these, where a rule's are right."""
    known, platform = list(study.platforms), name.partition("/")[0]
    if stage == "collect" and platform in known:
        known = [str(each) for each in study.shards(platform)]
        # A program's regions are known only once it has been probed.
        if name.startswith(tuple(f"{platform}/{p}/" for p in study.unknown_programs(platform))):
            return
    if name not in known:
        hint = suggestion(name, known[:200])
        raise HwsweepError(f"This study has no '{name}' to {stage}. {hint}")


def _collect(arguments: argparse.Namespace) -> None:
    with _starting_lightly():
        from hwsweep.study.grid import Shard

        collect = JOBS["collect", 1].load()
        study, shard = _open_study(arguments), Shard.parse(arguments.names[0])
    if study.platforms[shard.platform].collects_without_pandas:
        sys.meta_path.insert(0, _Without("pandas"))
    collect(study, shard, arguments.round)


def _own_files(study: "Study", arguments: argparse.Namespace) -> list[str]:
    """Their patterns, if the job is a program's."""
    from hwsweep.jobs.folders import SUMMARY_FILES, in_region_folders

    platform, *subject = arguments.names
    if not subject or "/" in subject[0]:
        return []
    regions = study.platforms[platform].regions_of(subject[0])
    return in_region_folders(arguments.output.parent, regions, SUMMARY_FILES)


def _run(arguments: argparse.Namespace) -> None:
    show_messages(arguments.log)
    stage, names = arguments.stage, arguments.names
    job = JOBS.get((stage, len(names)))
    package = not job and stage.isidentifier() and find_spec(f"hwsweep.analyses.{stage}")
    if not job and not (package and package.submodule_search_locations and len(names) in (1, 2)):
        sys.exit(f"There is no job '{' '.join([stage, *names])}'.")
    if stage == "collect":
        _collect(arguments)
        return
    study = _open_study(arguments)
    # An import's name is a digest, so that job says its files itself.
    if stage not in (*_MEASURING, "import"):
        logging.getLogger("hwsweep").info("%s", " ".join([stage, *names]))
    if not job:
        ANALYSIS_JOB(study, stage, *names)
    elif arguments.output:
        from hwsweep.jobs.folders import building

        with building(arguments.output, _own_files(study, arguments)):
            job(study, *names)
    else:
        job(study, *names, *([arguments.remeasure] if stage == "probe" else []))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m hwsweep.cli.job")
    parser.add_argument("stage")
    parser.add_argument("names", nargs="*")
    parser.add_argument("--parent", type=int, help="Snakemake's process; the job ends with it")
    parser.add_argument("--batch", action="store_true", help="SLURM started the job")
    parser.add_argument("--partial", action="store_true")
    parser.add_argument("--log", type=Path)
    parser.add_argument("--output", type=Path, help="the stamp of the folder that the job fills")
    parser.add_argument("--remeasure", action="store_true")
    parser.add_argument("--round", type=int, help="collect only this round of the shard")
    arguments = parser.parse_args()
    reduce_gc()
    if arguments.parent:
        end_with_parent(arguments.parent, signal.SIGTERM)
    code = guarded(lambda: _run(arguments))
    if arguments.batch and not code:
        from hwsweep.cluster.output import FINISHED

        print(FINISHED)
    if arguments.stage == "collect":
        # All is stored and released, and taking Python down in order is a tenth of its start.
        sys.stdout.flush()
        os._exit(code)
    return code


if __name__ == "__main__":
    sys.exit(main())
