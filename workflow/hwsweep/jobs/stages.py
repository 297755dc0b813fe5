"""The jobs that the workflow's rules run, by the name that `hwsweep.cli.job` takes."""

from hwsweep.deferred import Deferred

# Each function takes the study and the job's names, such as its platform and region.
MODEL_JOBS = {
    "identify": Deferred("hwsweep.analyses.identify.job:identify"),
    "across": Deferred("hwsweep.analyses.across.job:hold_out_platform"),
    "minimal": Deferred("hwsweep.analyses.minimal.job:choose_counters"),
    "settings": Deferred("hwsweep.analyses.settings.job:tune_region"),
    "tune": Deferred("hwsweep.analyses.tune.job:tune"),
    "search": Deferred("hwsweep.analyses.search.job:replay_region"),
    "ladder": Deferred("hwsweep.analyses.ladder.job:climb_ladder"),
    "offload": Deferred("hwsweep.analyses.offload.job:learn_offload"),
    "placement": Deferred("hwsweep.analyses.placement.job:compare_placements"),
}
MODEL_STAGES = tuple(MODEL_JOBS)
# By the number of names, where a stage has two forms.
JOBS: dict[tuple[str, int], Deferred] = {
    ("probe", 1): Deferred("hwsweep.sweeps.probe:probe_platform"),
    ("pilot", 1): Deferred("hwsweep.sweeps.pilot:run_pilot"),
    ("collect", 1): Deferred("hwsweep.sweeps.collect:collect"),
    ("import", 1): Deferred("hwsweep.summarising.read_import:read_entry"),
    ("summarise", 1): Deferred("hwsweep.summarising.summarise_imports:summarise_imports"),
    ("summarise", 2): Deferred("hwsweep.summarising.summarise:summarise"),
    ("dataset", 1): Deferred("hwsweep.summarising.dataset:build_dataset"),
    **{(stage, 1 + (stage in ("settings", "search"))): job for stage, job in MODEL_JOBS.items()},
    ("figures", 0): Deferred("hwsweep.publish.figures:write_figures"),
    ("figures", 1): Deferred("hwsweep.publish.figures:write_figure"),
    ("report", 0): Deferred("hwsweep.publish.report:write_report"),
}
