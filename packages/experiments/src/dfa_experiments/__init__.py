"""Studies of automata and sequence models: the runner and its reports."""
