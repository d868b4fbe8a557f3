"""Pictures of automata, laid out by the Graphviz inside pygraphviz."""
