import numpy as np
import pytest

from automaton_cases import random_dfa
from dfa_core import DFA, Complexity, MooreMachine, TransitionSystem

# Table 1 of "In-Context Learning and Finite Automata": runs of 0s or runs of 1s.
RUNS = [[2, 1], [3, 1], [2, 3], [3, 3]]


def test_the_papers_example_has_the_measures_counted_from_its_figure():
    assert DFA("01", RUNS, [1, 2]).complexity() == Complexity(
        states=4, excess_edges=3, absorbing_states=1, components=4, reducible=False
    )


def test_reducibility_depends_on_the_outputs():
    assert DFA("01", RUNS, [1]).complexity().reducible is True
    assert MooreMachine("01", RUNS, "abcd").complexity().reducible is False
    assert MooreMachine("01", RUNS, "abcc").complexity().reducible is True
    assert TransitionSystem("01", RUNS).complexity().reducible is None


@pytest.mark.parametrize("seed", range(30))
def test_components_are_the_classes_of_mutual_reachability_in_order(seed):
    dfa = random_dfa(seed, "ab"[: 1 + seed % 2], most=12)
    reaches = np.eye(dfa.num_states, dtype=bool)
    for _ in range(dfa.num_states):
        reaches |= reaches[dfa.transitions].any(axis=1)
    components = dfa.components()
    assert set(components) == {tuple(np.flatnonzero(row)) for row in reaches & reaches.T}
    firsts = [component[0] for component in components]
    assert not np.tril(reaches[np.ix_(firsts, firsts)], -1).any()
