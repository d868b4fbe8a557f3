"""RegBench (Akyürek et al. 2024): strings of random automata whose states are never shown."""
