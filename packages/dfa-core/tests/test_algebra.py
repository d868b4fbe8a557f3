import numpy as np
import pytest

from automaton_cases import all_words, language, random_dfa
from dfa_core import DFA, NFA, AutomatonError

SEEDS = range(30)


def same(a, b):
    return a.minimize() == b.minimize()


@pytest.mark.parametrize("seed", SEEDS)
def test_operations_match_sets_of_words_over_the_union_of_alphabets(seed):
    a, b = random_dfa(seed, "ab"), random_dfa(seed + 100, "cb")
    x, y = language(a, 4), language(b, 4)
    assert language(a | b, 4) == x | y
    assert language(a & b, 4) == x & y
    assert language(a ^ b, 4) == x ^ y
    assert language(a - b, 4) == x - y
    assert language(~a, 4) == set(all_words("ab", 4)) - x
    assert language(a.reverse(), 4) == {word[::-1] for word in x}
    assert language(a.concatenate(b), 4) == {u + v for u in x for v in y if len(u + v) <= 4}
    closure = {()}
    for _ in range(4):
        closure |= {u + v for u in closure for v in x if len(u + v) <= 4}
    assert language(a.star(), 4) == closure


@pytest.mark.parametrize("seed", SEEDS)
def test_the_laws_of_boolean_and_kleene_algebra_hold(seed):
    a, b, c = (random_dfa(seed + offset, most=4) for offset in (0, 100, 200))
    assert same(~(a | b), ~a & ~b)
    assert same(a & (b | c), (a & b) | (a & c))
    assert same(a ^ b, (b - a) | (a - b))
    assert same(a.concatenate(b | c), a.concatenate(b) | a.concatenate(c))
    assert same(a.concatenate(b).reverse(), b.reverse().concatenate(a.reverse()))
    assert same((a | b).star(), a.star().concatenate(b.star()).star())
    assert same(a.reverse().reverse(), a)
    assert (a & b) <= a <= (a | b)
    assert (a <= b) == (b >= a) == same(a & b, a)


@pytest.mark.parametrize("seed", SEEDS)
def test_emptiness_and_finiteness_match_the_pumping_bounds(seed):
    for dfa in random_dfa(seed, most=4), random_dfa(seed) & DFA.from_regex("[ab]{0,3}"):
        size = dfa.minimize().num_states
        counts = [dfa.count_words(length) for length in range(2 * size)]
        assert dfa.is_empty() == (not any(counts))
        assert dfa.is_finite() == (not any(counts[size:]))


def test_a_sparse_product_of_large_automata_is_built_from_its_reachable_pairs():
    a, b = DFA.from_regex("(a{1500})*"), DFA.from_regex("(a{3000})*")
    assert same(a & b, b)
    assert same(a - b, DFA.from_regex("a{1500}(a{3000})*"))


def test_narrowing_the_alphabet_drops_words_and_widening_adds_none():
    dfa = DFA.from_regex("a|b|ab")
    assert language(dfa.with_alphabet("a"), 3) == {("a",)}
    assert language(dfa.with_alphabet("cba"), 3) == language(dfa, 3)


def test_the_other_operand_must_be_a_dfa():
    with pytest.raises(AutomatonError, match="must be DFAs"):
        DFA.from_regex("a") | "b"


def reference_accepts(nfa, word):
    configurations = [(state, 0) for state in nfa.starts]
    for state, place in configurations:
        for source, symbol, target in nfa.edges:
            following = target, place + (symbol is not None)
            fits = symbol is None or word[place : place + 1] == (symbol,)
            if source == state and fits and following not in configurations:
                configurations.append(following)
    return any((state, len(word)) in configurations for state in nfa.accepting)


@pytest.mark.parametrize("seed", SEEDS)
def test_determinising_keeps_the_language_of_an_nfa_with_empty_moves(seed):
    rng = np.random.default_rng(seed)
    edges = [(p, ("a", "b", None)[s % 3], q) for p, s, q in rng.integers(6, size=(12, 3))]
    nfa = NFA("abc", 6, edges, accepting=[5], starts=rng.integers(6, size=seed % 3))
    words = all_words("abc", 3)
    expected = [reference_accepts(nfa, word) for word in words]
    assert nfa.determinize().outputs(words) == [nfa.accepts(word) for word in words] == expected
