"""Snakemake's own command, with the quicker start that ours have."""

from hwsweep.jobs.lifetime import spare_the_collector

if __name__ == "__main__":
    spare_the_collector()
    from snakemake.cli import main

    main()
