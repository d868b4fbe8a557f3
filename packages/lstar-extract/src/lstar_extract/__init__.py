"""Extract a finite automaton from any sequence model."""
