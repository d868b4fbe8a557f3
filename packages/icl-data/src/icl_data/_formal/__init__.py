"""The tasks that papers on sequence models report, and labelled words of the user."""
