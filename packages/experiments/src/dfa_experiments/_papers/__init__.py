"""The set-ups and figures of published work."""
