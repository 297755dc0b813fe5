"""The jobs that the workflow's rules run, by the name that `hwsweep.cli.job` takes."""

from hwsweep.deferred import Deferred

# A job of any other name is an analysis's.
ANALYSIS_JOB = Deferred("hwsweep.analyses.job:run_job")
# By stage and number of names. Each function takes the study, and then those names.
JOBS: dict[tuple[str, int], Deferred] = {
    ("probe", 1): Deferred("hwsweep.sweeps.probe:probe_platform"),
    ("pilot", 1): Deferred("hwsweep.sweeps.probe:run_pilot"),
    ("collect", 1): Deferred("hwsweep.sweeps.collect:collect"),
    ("import", 1): Deferred("hwsweep.summarising.read_import:read_entry"),
    ("summarise", 1): Deferred("hwsweep.summarising.summarise_imports:summarise_imports"),
    ("summarise", 2): Deferred("hwsweep.summarising.summarise:summarise"),
    ("dataset", 1): Deferred("hwsweep.summarising.dataset:build_dataset"),
    ("figures", 0): Deferred("hwsweep.publish.figures:write_sound_figures"),
    ("figures", 1): Deferred("hwsweep.publish.figures:write_figure"),
    ("report", 0): Deferred("hwsweep.publish.report:write_report"),
}
