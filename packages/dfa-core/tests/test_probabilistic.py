import copy
import itertools
import math
from collections import Counter

import numpy as np
import pytest

import dfa_core
from dfa_core import DFA, AutomatonError, ProbabilisticAutomaton

# a+ b, where a repeats with probability 0.25.
A_PLUS_B = ProbabilisticAutomaton(
    "ab", [[1, 0], [1, 2], [2, 2]], [[1, 0, 0], [0.25, 0.75, 0], [0, 0, 1]]
)
ENDLESS = ProbabilisticAutomaton("ab", [[1, 0], [0, 0]], [[0.5, 0.5, 0], [0, 1, 0]])


def random_automaton(seed, states=6, alphabet="cab"):
    rng = np.random.default_rng(seed)
    rows = rng.dirichlet(np.ones(len(alphabet) + 1), states)
    rows[:, :-1] *= rng.random((states, len(alphabet))) < 0.8
    table = rng.integers(states, size=(states, len(alphabet)))
    return ProbabilisticAutomaton(alphabet, table, rows / rows.sum(1, keepdims=True), states - 1)


def plain_probability(automaton, word):
    state, product = automaton.start, 1.0
    for column in map(automaton.alphabet.index, word):
        product *= automaton.probabilities[state, column]
        state = automaton.transitions[state, column]
    return product * automaton.probabilities[state, -1], automaton.probabilities[state]


WORDS = [w for n in range(6) for w in itertools.product("abc", repeat=n)] + [tuple("abc" * 9)]


@pytest.mark.parametrize("seed", range(4))
def test_scores_are_those_of_a_plain_loop(seed):
    automaton = random_automaton(seed)
    products, rows = zip(*(plain_probability(automaton, word) for word in WORDS), strict=True)
    np.testing.assert_allclose(np.exp(automaton.log_probabilities(WORDS)), products)
    np.testing.assert_array_equal(automaton.next_probabilities(WORDS), rows)
    assert automaton.next_probabilities([]).shape == (0, 4)


def test_a_long_word_does_not_underflow():
    scores = A_PLUS_B.log_probabilities(["a" * 5001 + "b", "b", "aa"])
    assert scores.tolist() == pytest.approx(
        [5000 * math.log(0.25) + math.log(0.75), *[-np.inf] * 2]
    )
    assert A_PLUS_B.log_probabilities(["aa"], end=False) == pytest.approx([math.log(0.25)])


@pytest.mark.parametrize("at_once", [10, 4000])
def test_samples_follow_the_distribution(at_once):
    automaton, rng = random_automaton(1), np.random.default_rng(0)
    counts = Counter(w for _ in range(4000 // at_once) for w in automaton.sample(at_once, rng))
    assert np.isfinite(automaton.log_probabilities(list(counts))).all()
    for word in WORDS[:40]:
        expected = 4000 * plain_probability(automaton, word)[0]
        assert abs(counts[word] - expected) <= 4 * math.sqrt(expected) + 1
    assert automaton.sample(50, seed=3) == automaton.sample(50, seed=3) != automaton.sample(50, 4)


@pytest.mark.parametrize("count", [3, 100])
def test_a_machine_that_never_ends_needs_a_length(count):
    with pytest.raises(AutomatonError, match=r"never end.*max_length"):
        ENDLESS.sample(count)
    for length in (0, 7):
        assert list(map(len, ENDLESS.sample(count, max_length=length))) == [length] * count


def test_a_trap_matters_only_if_a_word_can_reach_it():
    table = [[0, 1], [1, 1]]
    assert ProbabilisticAutomaton("ab", table, [[0.5, 0, 0.5], [1, 0, 0]]).sample(2)
    with pytest.raises(AutomatonError, match="state 1 can never end"):
        ProbabilisticAutomaton("ab", table, [[0.4, 0.1, 0.5], [1, 0, 0]]).sample(2)


def test_the_support_keeps_the_steps_above_the_threshold():
    assert A_PLUS_B.support().distinguishing_word(DFA.from_regex("aa*b")) is None
    assert A_PLUS_B.support(0.25).distinguishing_word(DFA.from_regex("ab")) is None
    beginnings = ENDLESS.support(end=False)
    assert beginnings.distinguishing_word(DFA.from_regex("(b|ab)*a?")) is None


@pytest.mark.parametrize("seed", range(4))
def test_minimising_undoes_a_doubling_of_the_states(seed):
    small, rng = random_automaton(seed).minimize(), np.random.default_rng(seed)
    table = np.tile(small.transitions, (2, 1))
    table += small.num_states * rng.integers(2, size=table.shape)
    rows = np.tile(small.probabilities, (2, 1))
    table = np.where(rows[:, :-1] > 0, table, rng.integers(len(table), size=table.shape))
    assert ProbabilisticAutomaton(small.alphabet, table, rows).minimize() == small
    np.testing.assert_allclose(
        small.log_probabilities(WORDS), random_automaton(seed).log_probabilities(WORDS)
    )


@pytest.mark.parametrize("tolerance", [0.001, 0.05, 0.3])
def test_no_distribution_in_a_large_automaton_moves_by_more_than_the_tolerance(tolerance):
    rng, size = np.random.default_rng(0), 3000
    rows = rng.dirichlet(np.ones(4), size) * (rng.random((size, 4)) < [1, 1, 0.8, 0.8])
    rows /= rows.sum(axis=1, keepdims=True)
    chain = np.minimum(np.arange(size) + 1, size - 1)[:, None].repeat(3, axis=1)
    merged = ProbabilisticAutomaton("abc", chain, rows).minimize(tolerance)
    after = merged.probabilities[merged.path("a" * (size - 1))]
    assert 0 < abs(after - rows).sum(axis=1).max() / 2 <= tolerance
    assert ((after > 0) == (rows > 0)).all()


def test_thousands_of_noisy_copies_of_a_state_merge():
    rng, size = np.random.default_rng(0), 9000
    rows = np.tile(rng.dirichlet(np.ones(6), 3), (size // 3, 1)) + 1e-6 * rng.random((size, 6))
    cycle = ((np.arange(size) + 1) % size)[:, None].repeat(5, axis=1)
    assert ProbabilisticAutomaton("abcde", cycle, rows).minimize(1e-4).num_states == 3


def test_states_that_differ_only_later_stay_apart_and_near_ones_merge_on_request():
    rows = [[0.5, 0.5], [0.5, 0.5], [0.49, 0.51]]
    cycle = ProbabilisticAutomaton("a", [[1], [2], [0]], rows)
    assert [cycle.minimize(t).num_states for t in (0, 0.009, 0.011)] == [3, 3, 1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0.5, 0.4]], "sum to 0.9"),
        ([[math.nan, 1]], r"\[0\]\[0\] is nan"),
        ([[-0.5, 1.5]], "softmax"),
        ([[1.0]], "end of the word"),
        ([["0.5", "0.5"]], "numbers"),
        ([[0.5, 0.5], [1]], "differ in length"),
    ],
)
def test_rows_that_are_no_distributions_are_refused(rows, message):
    with pytest.raises(AutomatonError, match=message):
        ProbabilisticAutomaton("a", [[0]], rows)


def test_it_is_immutable_and_compared_by_value():
    rows = np.array([[0.1, 0.2, 0.7]], np.float32)
    automaton = ProbabilisticAutomaton("ab", [[0, 0]], rows)
    assert automaton != ProbabilisticAutomaton("ba", [[0, 0]], rows)
    rows[0] = 0
    assert {copy.deepcopy(automaton)} == {automaton}
    with pytest.raises(ValueError, match="read-only"):
        automaton.probabilities[0, 0] = 1


@pytest.mark.parametrize("extension", [".json", ".dot"])
@pytest.mark.parametrize("alphabet", ["cab", ['"', "a:0.5", " the", "\\", "é\n", "&amp;", "{x}"]])
def test_files_give_back_an_equal_automaton(tmp_path, extension, alphabet):
    automaton = random_automaton(2, 12, alphabet)
    dfa_core.save(automaton, tmp_path / f"a{extension}")
    loaded = dfa_core.load(tmp_path / f"a{extension}")
    assert (loaded, loaded.alphabet) == (automaton, automaton.alphabet)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a:0.25", "a", "symbol:probability"),
        ("a:0.25", "a:0.3", "sum to"),
        ("b:0.75", "a:0.75", "two"),
    ],
)
def test_a_damaged_dot_file_is_refused(tmp_path, old, new, message):
    dfa_core.save(A_PLUS_B, path := tmp_path / "a.dot")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(AutomatonError, match=message):
        dfa_core.load(path)


def test_the_picture_gives_the_probabilities_of_possible_steps():
    picture = dfa_core.to_svg(A_PLUS_B)
    assert all(text in picture for text in ("a: 1<", "a: 0.25", "b: 0.75", "end 1<"))
    assert picture.count(": ") == 3
    rare = ProbabilisticAutomaton("ab", [[0, 1], [1, 1]], [[0.899, 0.001, 0.1], [0, 0, 1]])
    assert "b: 0.001" in dfa_core.to_svg(rare)
    assert "end 1<" not in dfa_core.to_svg(rare, hide_dead=True)
