"""A platform of `kind: cpu`, which sweeps OpenMP regions and users' programs."""
