from itertools import combinations

import pytest

from automaton_cases import all_words, chain, random_dfa, random_moore, walk
from dfa_core import DFA, AutomatonError, MooreMachine

WORDS = all_words("ab", 8)


@pytest.mark.parametrize("make", [random_dfa, random_moore])
def test_the_distinguishing_word_is_the_first_in_shortlex_order(make):
    for seed in range(150):
        a = make(seed, most=5)
        table = a.transitions.copy()
        table[seed % len(table), seed % 2] = seed // 2 % len(table)
        b = type(a)("ab", table, a.labels, a.start)
        answers = zip(WORDS, a.outputs(WORDS), b.outputs(WORDS), strict=True)
        assert a.distinguishing_word(b) == next((w for w, x, y in answers if x != y), None)


def test_a_difference_on_the_empty_word_alone_is_found():
    assert DFA.from_regex("a*").distinguishing_word(DFA.from_regex("a+")) == ()


def test_alphabets_and_types_may_differ():
    assert DFA.from_regex("a*").distinguishing_word(DFA.from_regex("a*", "ba")) is None
    assert DFA.from_regex("a*").distinguishing_word(DFA.from_regex("a*|b")) == ("b",)
    assert DFA.from_regex("a*").distinguishing_word(MooreMachine("a", [[0]], [True])) is None
    narrow, wide = MooreMachine("a", [[0]], ["x"]), MooreMachine("ab", [[0, 0]], ["x"])
    assert narrow.distinguishing_word(wide) == ("b",)


@pytest.mark.parametrize("seed", range(20))
def test_access_words_are_the_first_to_reach_each_state(seed):
    machine, expected = random_moore(seed), {}
    for word in WORDS:
        expected.setdefault(walk(machine, word), word)
    assert list(machine.access_words().items()) == list(expected.items())


@pytest.mark.parametrize("make", [random_dfa, random_moore])
@pytest.mark.parametrize("seed", range(20))
def test_suffixes_separate_every_pair_as_soon_as_possible(make, seed):
    machine = make(seed)
    suffixes = machine.separating_suffixes()
    assert len(suffixes) <= machine.num_states
    for p, q in combinations(range(machine.num_states), 2):
        shortest, chosen = (
            next(
                (
                    w
                    for w in words
                    if machine.labels[walk(machine, w, p)] != machine.labels[walk(machine, w, q)]
                ),
                None,
            )
            for words in (WORDS, suffixes)
        )
        assert machine.separating_suffix(p, q) == shortest
        assert chosen is shortest is None or len(chosen) == len(shortest)


def test_access_words_that_would_fill_the_memory_are_refused():
    with pytest.raises(AutomatonError, match="limit of 50,000,000 symbols"):
        chain(20_000).access_words()
