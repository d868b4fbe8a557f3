"""What the commands print. Nothing else in the package does, but for the progress display."""
