"""Executions a second of L1-sized STREAM with PAPI on, over those of a process for each."""

from pathlib import Path
from statistics import mean, median

from benchmarks.common import SOFTWARE_GROUPS, collect_job, reference_study, report, timed
from hwsweep.measure.harness import WAIT_POLICY, environment
from hwsweep.measure.probe import this_node
from hwsweep.study.sizes import size_bytes
from testbed.studies import StudyFolder, on_grid

REQUESTS = "schedule {} {}\nrun 0 1 0 {}\n"


def seconds_for_a_process(study: StudyFolder) -> float:
    """The same program, started for one execution of each thread count, setting and group."""
    opened = study.open()
    platform = opened.config.platforms["local"]
    node = this_node(platform, opened.layout.work / "build").counting_with("papi", platform)
    program = node.builder.harness(opened.regions["local"]["stream/triad"])
    size = size_bytes(platform.sizes[0], node.hardware)
    return mean(
        timed(
            [program, str(size), str(threads), "60"],
            env=environment(node.topology, threads, setting.affinity, WAIT_POLICY),
            input=REQUESTS.format(setting.schedule, setting.chunk, ",".join(group)).encode(),
        )
        for threads in on_grid(study.rows())["param.threads"].unique()
        for setting in platform.openmp
        for group in SOFTWARE_GROUPS
    )


def main(scratch: Path) -> None:
    rates, baselines = [], []
    for trial in range(5):
        study = reference_study(scratch / str(trial), counters="papi", groups=SOFTWARE_GROUPS)
        wall = collect_job(study)[0]
        rates.append(len(study.rows()) / wall)
        baselines.append(1 / seconds_for_a_process(study))
    ratios = [rate / baseline for rate, baseline in zip(rates, baselines, strict=True)]
    spread = f"{min(ratios):.0f} to {max(ratios):.0f}"
    note = f"({median(rates):,.0f}/s against {median(baselines):.0f}/s; {spread})"
    report("the whole collect job, median of 5", median(ratios), at_least=100, note=note)
