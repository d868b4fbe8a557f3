"""The tasks that papers on sequence models are expected to report."""
