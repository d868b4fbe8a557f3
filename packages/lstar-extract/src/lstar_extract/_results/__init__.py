"""What comes after learning: scoring, the comparison with a target, files and the report."""
