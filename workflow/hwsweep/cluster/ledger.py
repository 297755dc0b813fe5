"""The node-hours that a study's probes, pilots and collectors have used, over all its runs."""

from collections.abc import Collection
from pathlib import Path

from hwsweep.cluster.output import output_path, read_output
from hwsweep.errors import HwsweepError
from hwsweep.files import read_json, write_json
from hwsweep.study.layout import Layout

# Under a cap, a job reserves this share of what is left, so that many can still run at once.
_SHARE = 0.1
_SHORTEST_MINUTES = 30


def _booked(layout: Layout) -> dict[str, float]:
    try:
        return {job: float(seconds) for job, seconds in read_json(layout.ledger).items()}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError):
        raise HwsweepError(
            f"{layout.ledger} is damaged. Delete it to count the node-hours from zero."
        ) from None


def _outputs(layout: Layout, takes_node: bool) -> dict[str, Path]:
    paths = layout.slurm_logs.glob(output_path(layout, takes_node, "*").name)
    return {path.stem.partition("-")[2]: path for path in paths}


def node_hours_used(layout: Layout) -> float:
    """With those of the jobs that are still running."""
    outputs = _outputs(layout, True)
    running = {job: read_output(path).node_seconds for job, path in outputs.items()}
    return sum((_booked(layout) | running).values()) / 3600


def book_ended_jobs(layout: Layout, live_ids: Collection[str]) -> float:
    """Returns the node-minutes booked so far. The output files go, since clusters ration inodes."""
    booked = _booked(layout)
    for takes_node in (True, False):
        for job, path in _outputs(layout, takes_node).items():
            if job not in live_ids:
                if takes_node:
                    booked[job] = round(read_output(path).node_seconds, 1)
                    write_json(layout.ledger, booked)
                path.unlink(missing_ok=True)
    return sum(booked.values()) / 60


def allowance(wanted: int, free: float, nodes: int = 1) -> int:
    """A job's time limit, given the node-minutes of the cap that are neither used nor reserved."""
    free /= nodes
    return max(0, int(min(wanted, free, max(_SHARE * free, _SHORTEST_MINUTES))))
