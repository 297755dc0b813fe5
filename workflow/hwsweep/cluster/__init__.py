"""Talking to SLURM: the queue, what each job asks for, its output and what it cost."""
