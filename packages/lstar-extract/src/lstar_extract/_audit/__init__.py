"""Questions about an automaton or a result that is already there."""
