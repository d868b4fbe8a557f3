import numpy as np
import pytest
from sklearn.svm import SVC

from dfa_core import DFA
from lstar_extract import ExtractionError, PartitionRefinement, Whitebox, extract
from lstar_extract._regular.checks.partition import Partition


class Embedded:
    """A DFA with a random vector for each state, and a fading trace of the symbols as noise."""

    def __init__(self, dfa, longest=None):
        self.dfa, self.longest, self.steps = dfa, longest, []
        self.vectors = np.random.default_rng(0).uniform(-1, 1, (dfa.num_states, 12))

    def __call__(self, words):
        assert self.longest is None or max(map(len, words)) <= self.longest
        return self.dfa.outputs(words)

    def longest_word(self, alphabet):
        return self.longest

    def start_state(self):
        return np.append(self.vectors[self.dfa.start], 0).astype(np.float32)

    def step(self, states, symbols):
        self.steps.append(len(states))
        columns = np.array([self.dfa.alphabet.index(symbol) for symbol in symbols])
        vectors = self.vectors[self.dfa.transitions[self._decode(states), columns]]
        return np.column_stack([vectors, states[:, -1] / 2 + columns / 20]).astype(np.float32)

    def label_states(self, states):
        return [self.dfa.labels[state] for state in self._decode(states)]

    def _decode(self, states):
        return np.abs(states[:, None, :-1] - self.vectors).sum(axis=2).argmin(axis=1)


def learn(model, alphabet, **options):
    """The partition is the only check; the few words are there to be scored on."""
    method = Whitebox(checks=[PartitionRefinement()])
    options = {"words": [alphabet[0] * n for n in range(2, 7)], "time_limit": None} | options
    return extract(model, alphabet, method=method, **options)


@pytest.mark.parametrize("seed", range(4))
def test_it_finds_every_state_of_a_random_automaton(seed):
    rng = np.random.default_rng(seed)
    dfa = DFA("abc", rng.integers(25, size=(25, 3)), rng.random(25) < 0.5).minimize()
    model = Embedded(dfa)
    result = learn(model, "abc")
    assert (result.automaton, result.stop_reason) == (dfa, "converged")
    assert sum(model.steps) > 5 * len(model.steps)


def test_it_finds_a_word_that_sampling_would_miss():
    dfa = DFA.from_regex("(a|b)*|(a|b)*cabbacabbacab", alphabet="abc").minimize()
    assert learn(Embedded(dfa), "abc").automaton == dfa


def test_it_stays_within_the_longest_word_and_the_queries():
    dfa = DFA.from_regex("(a|b)*|(a|b)*cabbacabbacab", alphabet="abc").minimize()
    assert learn(Embedded(dfa, longest=8), "abc").automaton.num_states == 2
    model = Embedded(dfa)
    result = learn(model, "abc", max_queries=60)
    assert result.stop_reason == "queries"
    assert 0 < sum(model.steps) < result.queries <= 60


def test_states_that_say_nothing_do_not_make_it_loop():
    model = Embedded(DFA.from_regex("(ab)*"))
    model.step = lambda states, symbols: states
    assert learn(model, "ab").stop_reason == "converged"


def test_broken_states_are_explained():
    model = Embedded(DFA.from_regex("(ab)*"))
    model.step = lambda states, symbols: states * np.nan
    with pytest.raises(ExtractionError, match="not finite"):
        learn(model, "ab")


def test_the_first_split_cuts_the_most_separating_axes_halfway():
    partition = Partition(dimensions=2)
    partition.split(0, np.array([1.0, 0.1, 2.0]), np.zeros((1, 3)))
    points = np.array([[0.4, 0, 0.9], [0.4, 9, 0.9], [0.6, 0, 0.9], [0.4, 0, 1.1], [0.6, 0, 1.1]])
    cells = partition.cells(points)
    assert cells[0] == cells[1]
    assert len(set(cells)) == 4


def test_later_splits_are_scikit_learns_and_touch_one_cell():
    points = np.random.default_rng(0).uniform(-1, 1, (300, 4))
    partition, global_state = Partition(dimensions=1), np.random.get_state()[1:3]  # noqa: NPY002
    partition.split(0, np.eye(4)[0], -np.eye(4)[:1])
    before = partition.cells(points)
    inside = before == before[0]
    partition.split(before[0], points[0], points[inside][1:9])
    after = partition.cells(points)
    np.testing.assert_equal(np.random.get_state()[1:3], global_state)  # noqa: NPY002
    svm = SVC(C=10_000, gamma="auto", random_state=0).fit(points[inside][:9], np.arange(9) == 0)
    assert np.array_equal(after[inside] == after[0], svm.predict(points[inside]))
    assert np.array_equal(after[~inside], before[~inside])


def test_a_split_parts_states_that_the_svm_would_give_up():
    partition = Partition(dimensions=1)
    partition.split(0, np.ones(2), -np.ones((1, 2)))
    points = 1 + np.array([[0, 0], [1e-3, 0], [-1e-3, 0]])
    partition.split(partition.cells(points)[0], points[0], points[1:])
    assert partition.cells(points)[0] != partition.cells(points)[1]


def test_it_finds_the_first_member_of_a_sparse_language():
    dfa = DFA.from_regex("(abbababbaabbbaababab)+").minimize()
    assert learn(Embedded(dfa), "ab").automaton == dfa
