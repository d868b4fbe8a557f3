"""The `experiments` command. Nothing else in the package prints."""
