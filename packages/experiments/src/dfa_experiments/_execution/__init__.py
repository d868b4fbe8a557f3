"""From a plan to a finished run folder, in local processes or on Slurm."""
