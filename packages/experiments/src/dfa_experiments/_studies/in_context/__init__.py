"""Learning automata in context, after Agarwal et al. (2025) and Akyürek et al. (2024)."""
