import numpy as np
import pytest

from automaton_cases import all_words, chain, language, minimal_size, random_dfa, random_moore
from dfa_core import DFA, MooreMachine


def shuffled(machine, seed):
    order = np.random.default_rng(seed).permutation(machine.num_states)
    number = np.argsort(order)
    labels = [machine.labels[state] for state in order]
    table = number[machine.transitions[order]]
    return type(machine)(machine.alphabet, table, labels, int(number[machine.start]))


@pytest.mark.parametrize("make", [random_dfa, random_moore])
def test_the_result_is_minimal_equivalent_and_canonical(make):
    words = all_words("ab", 6)
    for seed in range(100):
        machine = make(seed, most=12)
        minimal = machine.minimize()
        assert minimal.num_states == minimal_size(machine)
        assert minimal.outputs(words) == machine.outputs(words)
        assert shuffled(machine, seed).with_alphabet("ba").minimize() == minimal


@pytest.mark.parametrize("symbols", [1, 62, 63, 64, 300])
def test_wide_alphabets_are_minimised(symbols):
    for seed in range(30):
        dfa = random_dfa(seed, [f"w{index}" for index in range(symbols)], most=4)
        assert dfa.minimize().num_states == minimal_size(dfa)


@pytest.mark.parametrize("seed", range(40))
def test_deep_automata_that_need_many_rounds_are_minimised(seed):
    rng = np.random.default_rng(seed)
    size, width = int(rng.integers(40, 120)), int(rng.integers(1, 4))
    table = (np.arange(size)[:, None] + rng.integers(1, 3, size=width)) % size
    table[rng.integers(size, size=seed % 3), 0] = rng.integers(size)
    labels = np.isin(np.arange(size), rng.integers(size, size=1 + seed % 2))
    # Three interwoven copies, so that there is always something to merge.
    copies = np.tile(table, (3, 1)) + size * rng.integers(3, size=(3 * size, width))
    dfa = DFA("abc"[:width], copies, np.tile(labels, 3))
    assert dfa.minimize().num_states == minimal_size(dfa)
    assert dfa.minimize().distinguishing_word(dfa) is None


@pytest.mark.parametrize("seed", range(30))
def test_chains_and_cycles_that_spell_a_word_are_minimised(seed):
    rng = np.random.default_rng(seed)
    word = np.tile(rng.integers(2, size=rng.integers(1, 50)), 200)[:200]
    table = np.full((201, 2), 200 if seed % 3 else 0)
    table[np.arange(200), word] = np.arange(1, 201) % (200 + seed % 2)
    dfa = DFA("ab", table, [199, *rng.integers(200, size=seed % 4)])
    assert dfa.minimize().num_states == minimal_size(dfa)
    assert dfa.minimize().distinguishing_word(dfa) is None


def test_a_wide_alphabet_does_not_overflow_the_signatures():
    rng = np.random.default_rng(0)
    table = np.tile(rng.integers(150, size=70), (150, 1))
    table[:, 0] = np.roll(np.arange(150), -1)
    machine = MooreMachine(map(str, range(70)), table, np.arange(150) % 64)
    assert machine.minimize().num_states == minimal_size(machine) == 150


def test_a_large_automaton_is_numbered_breadth_first():
    rng = np.random.default_rng(0)
    minimal = DFA("ab", rng.integers(3000, size=(3000, 2)), rng.random(3000) < 0.5).minimize()
    first_seen = list(dict.fromkeys([0, *minimal.transitions.ravel().tolist()]))
    assert first_seen == list(range(minimal.num_states))
    assert shuffled(minimal, 1).minimize() == minimal


def test_a_finite_language_keeps_exactly_its_words():
    minimal = DFA.from_words(["ab", "abcb"]).minimize()
    assert language(minimal, 7) == {tuple("ab"), tuple("abcb")}


def test_from_words_accepts_exactly_the_words_in_any_order():
    rng, universe = np.random.default_rng(0), all_words("ab", 4)
    for count in range(25):
        words = [universe[i] for i in rng.integers(len(universe), size=count)]
        dfa = DFA.from_words(words, "ab")
        assert language(dfa, 6) == set(words)
        assert DFA.from_words(reversed(words), "ab") == dfa


@pytest.mark.parametrize("length", [3_000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_a_long_chain_meets_no_recursion_limit(length):
    dfa, word = chain(length), ("a",) * length
    assert dfa.minimize().num_states == dfa.complexity().components == length + 2
    assert dfa.is_finite()
    assert dfa.distinguishing_word(dfa - dfa) == word
    assert dfa.sample_words(length, 1, seed=0) == [word]
    assert dfa.to_regex() == f"a{{{length}}}"
    assert dfa.reverse() == DFA.from_regex(f"a{{{length}}}", "ab") == DFA.from_words([word], "ab")
    assert dfa.star().accepts(word * 2)
