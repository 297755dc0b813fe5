"""Rows of this machine must not enter the store under the name of a cluster's nodes."""

import os
from collections.abc import Iterable

from hwsweep.errors import HwsweepError
from hwsweep.project.study import Study

# Set by `--here`, or by hand for plain Snakemake.
HERE_VARIABLE = "HWSWEEP_HERE"


def require_wish_to_measure_here(study: Study, platforms: Iterable[str]) -> None:
    """Being within a SLURM job proves nothing: that may be the run's own, or salloc's shell."""
    names = [name for name in platforms if study.config.platforms[name].slurm.names_nodes]
    if names and os.environ.get(HERE_VARIABLE, "0") in ("", "0"):
        raise HwsweepError(
            f"Platform {', '.join(names)} has keys for a cluster under `slurm:`, so it is not "
            "measured on this machine. Add `--profile slurm` to measure it on its nodes, or "
            f"`--here` if this machine is one of them (without the `hwsweep` command, set "
            f"{HERE_VARIABLE}=1). `hwsweep run --partial` analyses what is stored."
        )
