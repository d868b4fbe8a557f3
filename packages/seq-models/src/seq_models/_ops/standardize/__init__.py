"""Layer normalisation without its gain and shift."""
