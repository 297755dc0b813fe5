"""Snakemake's own command, with the quicker start that ours have."""

import sys

from hwsweep.jobs.lifetime import reduce_gc

if __name__ == "__main__":
    reduce_gc()
    from hwsweep.engine.snakemake_adapter import main

    main(sys.argv[1:])
