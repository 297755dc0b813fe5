"""The jobs that the workflow's rules run, by the name that `hwsweep.cli.job` takes."""

from hwsweep.deferred import Deferred

# Each function takes the study and the job's names, such as its platform and region.
MODEL_JOBS = {
    "identify": Deferred("hwsweep.tasks.identify:identify"),
    "across": Deferred("hwsweep.tasks.across:hold_out_platform"),
    "minimal": Deferred("hwsweep.tasks.minimal:choose_counters"),
    "settings": Deferred("hwsweep.tasks.tune_region:tune_region"),
    "tune": Deferred("hwsweep.tasks.tune:tune"),
    "search": Deferred("hwsweep.tasks.search:replay_region"),
    "ladder": Deferred("hwsweep.tasks.ladder:climb_ladder"),
    "offload": Deferred("hwsweep.tasks.offload:learn_offload"),
    "placement": Deferred("hwsweep.tasks.placement:compare_placements"),
}
MODEL_STAGES = tuple(MODEL_JOBS)
# By the number of names, where a stage has two forms.
JOBS: dict[tuple[str, int], Deferred] = {
    ("probe", 1): Deferred("hwsweep.tasks.probe:probe_platform"),
    ("pilot", 1): Deferred("hwsweep.tasks.pilot:run_pilot"),
    ("collect", 1): Deferred("hwsweep.tasks.collect:collect"),
    ("import", 1): Deferred("hwsweep.tasks.read_import:read_entry"),
    ("summarise", 1): Deferred("hwsweep.tasks.summarise_imports:summarise_imports"),
    ("summarise", 2): Deferred("hwsweep.tasks.summarise:summarise"),
    ("dataset", 1): Deferred("hwsweep.tasks.dataset:build_dataset"),
    **{(stage, 1 + (stage in ("settings", "search"))): job for stage, job in MODEL_JOBS.items()},
    ("figures", 0): Deferred("hwsweep.tasks.figures:write_figures"),
    ("figures", 1): Deferred("hwsweep.tasks.figures:write_figure"),
    ("report", 0): Deferred("hwsweep.tasks.report:write_report"),
}
