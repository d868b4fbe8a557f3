"""The report, built from a run folder alone."""
