"""State-action trajectories, for learning an automaton in context."""
