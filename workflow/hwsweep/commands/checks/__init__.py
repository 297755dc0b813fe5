"""`hwsweep selfcheck --save`: a node's checks and small sweeps, kept as a study."""
