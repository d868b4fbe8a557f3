"""Using a model: passes of one run or many, evaluation, and the probes that it must pass."""
