"""Doing the groups of a plan, in local processes or on Slurm."""
