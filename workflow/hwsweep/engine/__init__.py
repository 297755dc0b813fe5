"""All contact with Snakemake, and its way through SLURM."""
