"""State tracking: say what a fixed automaton outputs after every prefix of a word."""
