"""A platform of `kind: gpu`, which sweeps kernels."""
