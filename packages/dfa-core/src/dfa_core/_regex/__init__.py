"""Regular expressions in both directions."""
