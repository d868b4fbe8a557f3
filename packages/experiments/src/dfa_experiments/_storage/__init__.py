"""What is kept on disk: the run folder, its records, and the cache of trained models."""
