"""`hwsweep reproduce`: an export's figures, drawn again from its pinned study and compared."""

import logging
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from hwsweep.analyses import tune
from hwsweep.analyses.analysis import CARD
from hwsweep.analyses.job import Job
from hwsweep.analyses.planning import planned_jobs
from hwsweep.analyses.platforms import Platforms
from hwsweep.analyses.tune.result import Tuning
from hwsweep.commands.run import run
from hwsweep.dataset.records import Unavailable
from hwsweep.errors import HwsweepError
from hwsweep.files import TEMPORARY_PREFIX, read_json, write_json, writing_to
from hwsweep.formats.archives.unpacking import unpack
from hwsweep.formats.export import bundle
from hwsweep.formats.source import InputFile
from hwsweep.freshness import all_versions
from hwsweep.project.study import Study, open_study
from hwsweep.publish.export_scope import SCOPE_KEY, Scope
from hwsweep.publish.figure_kinds import choices
from hwsweep.publish.pinned_study import MODEL_RESULTS

log = logging.getLogger(__name__)
_CONFIG = f"{bundle.STUDY}/config/config.json"
_NO_LIMITS = {"max_other_load": 1e9, "max_round_ratio": 1e18}
_READ_AS_JSON = (f"{bundle.STUDY}/{MODEL_RESULTS}/", f"{bundle.STUDY}/imported/")


def reproduce(export: Path, output: Path, retrain: bool) -> str:
    if os.path.lexists(output) and (not output.is_dir() or any(output.iterdir())):
        raise HwsweepError(f"{output} exists already. Remove it, or choose another name.")
    versions, scope, published = _unpack(export, output)
    installed = all_versions()
    changes = [
        f"{name} {installed.get(name, 'missing')}, not {version}"
        for name, version in versions.items()
        if installed.get(name, "").partition("+")[0] != version.partition("+")[0]
    ]
    if changes:
        log.warning("Versions differ from the export's requirements.txt: %s.", "; ".join(changes))
    keep_earlier_cleaning(output / "config/config.json")
    study = open_study(output)
    if not all(platform.frozen for platform in study.config.platforms.values()):
        raise HwsweepError(f"The study in {export} is not frozen, so hwsweep did not export it.")
    if retrain or not published:
        run(output, ["report"])
    else:
        run(output, ["dataset"])
        _require_model_results(study, export, scope)
        _draw_with_pinned_models(study, scope)
    if not published:
        return f"The export had no figures to compare with. New ones are in {study.layout.figures}."
    folders = (study.layout.figures, study.layout.tables)
    found = {path.name: path.read_bytes() for each in folders for path in each.glob("*.csv")}
    # `cleaning` also counts the rows that the original store holds beside the exported ones.
    left_out = [
        name
        for name, each in choices(study.config.figures).items()
        if each.kind == "cleaning" or each.kind not in scope.figure_kinds
    ]
    names = {n for n in found | published if Path(n).stem.partition("-")[0] not in left_out}
    if differing := sorted(name for name in names if found.get(name) != published.get(name)):
        causes = " The versions differ, as the warning above says." * bool(changes)
        causes += " Training gives other last digits on another kind of CPU." * retrain
        raise HwsweepError(
            f"{len(differing)} of {len(names)} figures and tables in {output} have other "
            f"numbers than the export's: {', '.join(differing)}.{causes}"
        )
    return f"All {len(names)} figures and tables in {output} have the export's numbers."


def keep_earlier_cleaning(path: Path) -> None:
    """An export that names no limits on disturbance drew its figures without any."""
    config = read_json(path)
    config["cleaning"] = _NO_LIMITS | config.get("cleaning", {})
    write_json(path, config)


def _unpack(export: Path, output: Path) -> tuple[dict[str, str], Scope, dict[str, bytes]]:
    """Writes the pinned study. Returns the export's versions, scope and figures' numbers."""
    with (
        writing_to(output.parent),
        TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=output.parent) as scratch,
    ):
        files = bundle.pinned_files(export, unpack([export], Path(scratch), verbatim=True))
        _require_sound_json(export, files)
        published = {}
        for name, source in files.items():
            folder, _, rest = name.partition("/")
            if folder == bundle.STUDY:
                (output / rest).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source.path, output / rest)
            elif folder in (bundle.FIGURES, bundle.TABLES) and rest.endswith(".csv"):
                published[rest] = source.path.read_bytes()
        provenance = read_json(files[bundle.PROVENANCE].path)
        return provenance["versions"], Scope(**provenance.get(SCOPE_KEY, {})), published


def _require_sound_json(export: Path, files: dict[str, InputFile]) -> None:
    """Earlier versions sealed whatever they found, so checksums do not show that it was whole."""
    if _CONFIG not in files:
        raise HwsweepError(f"The export {export} lacks its file {_CONFIG}. Export the study again.")
    for name, source in files.items():
        if name.endswith(".json") and name.startswith((bundle.PROVENANCE, _CONFIG, *_READ_AS_JSON)):
            try:
                read_json(source.path)
            except ValueError:
                raise source.error("it was exported damaged. Export the study again.") from None


def _require_model_results(study: Study, export: Path, scope: Scope) -> None:
    layout, optional = study.layout, [job.folder for job in _tuning_without_counters(study)]
    for analysis, folder in planned_jobs(Platforms(study)):
        name = MODEL_RESULTS / folder.relative_to(layout.models)
        if analysis.name not in scope.analyses:
            log.info("The export is older than %s, which --retrain would add.", name)
        # A program's job has a folder for each region.
        elif folder not in optional and not any((layout.root / name).rglob("*.json")):
            raise HwsweepError(
                f"The export {export} lacks the results in {bundle.STUDY}/{name}. Export the study "
                "again, or train the models anew with --retrain and another -o."
            )


def _tuning_without_counters(study: Study) -> list[Job]:
    """The jobs that an export of 0.1.0 lacks, although it has their analysis."""
    platforms = Platforms(study)
    timed = [name for name in platforms.names if not platforms.has_counter_models(name)]
    return [Job(study, "tune", name) for name in timed if tune.ANALYSIS.jobs(platforms, name)]


def _draw_with_pinned_models(study: Study, scope: Scope) -> None:
    # Imported late: seaborn is slow to load, and a damaged export should be refused at once.
    from hwsweep.publish.figures import write_figures
    from hwsweep.publish.report import write_report

    pinned, models = study.layout.root / MODEL_RESULTS, study.layout.models
    try:
        if pinned.exists():
            shutil.copytree(pinned, models)
        for job in _tuning_without_counters(study):
            if not (job.folder / CARD).exists():
                older = Unavailable(reason="The export is older than that, and --retrain adds it.")
                card = Tuning(**dict(job.heading), objective=study.config.objective, outcome=older)
                write_json(job.folder / CARD, card.as_json())
        write_figures(study, scope.analyses)
        write_report(study, scope.analyses)
        log.info("Report: %s", study.layout.report)
    finally:
        # They hold no model, so a later `hwsweep run models` here has to train them.
        shutil.rmtree(models, ignore_errors=True)
