"""Snakemake's own command, with the quicker start that ours have."""

import sys

from hwsweep.jobs.lifetime import spare_the_collector

if __name__ == "__main__":
    spare_the_collector()
    from hwsweep.engine.snakemake_adapter import main

    main(sys.argv[1:])
