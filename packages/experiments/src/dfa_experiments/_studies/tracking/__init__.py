"""State tracking, after Grazzi et al. (2025)."""
