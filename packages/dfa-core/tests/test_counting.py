from collections import Counter
from itertools import islice

import numpy as np
import pytest

from automaton_cases import language, random_dfa
from dfa_core import DFA, AutomatonError
from dfa_core._algorithms.counting import RankedWords


@pytest.mark.parametrize("seed", range(20))
def test_counts_and_listings_match_brute_force(seed):
    dfa = random_dfa(seed, "abc")
    members = language(dfa, 4)
    for length in range(5):
        expected = sorted(word for word in members if len(word) == length)
        assert list(dfa.words(length)) == expected
        assert dfa.count_words(length) == len(expected)
        assert sorted(dfa.sample_words(length, len(expected), seed=0, distinct=True)) == expected


def test_counts_are_exact_on_both_sides_of_64_bits():
    dfa, fibonacci = DFA.from_regex("(0|10)*1?"), [1, 2]
    for _ in range(120):
        fibonacci.append(fibonacci[-1] + fibonacci[-2])
    assert [dfa.count_words(length) for length in range(85, 122)] == fibonacci[85:]
    assert [DFA.from_regex("[01]*").count_words(n) for n in (62, 63, 64)] == [2**62, 2**63, 2**64]


def test_listing_is_lazy_and_continues_across_batches():
    words = islice(DFA.from_regex("[01]*").words(100), 2500)
    assert [int("".join(word), 2) for word in words] == list(range(2500))


def test_sampling_is_uniform_over_words_not_over_branches():
    counts = Counter(DFA.from_regex("aaaa|b[ab]{3}").sample_words(4, 9000, seed=0))
    assert len(counts) == 9
    assert all(880 < count < 1120 for count in counts.values())  # four standard deviations


@pytest.mark.parametrize("length", [61, 63, 64, 65, 1100])
def test_long_words_are_uniform_at_both_ends(length):
    dfa = DFA.from_regex("(00|01|10)[01]*")
    words = dfa.sample_words(length, 600, seed=1, distinct=True)
    assert len(set(words)) == 600
    assert dfa.accepts_many(words).all()
    ones = (np.array(words) == "1").mean(axis=0)
    assert np.allclose(ones[[0, 1, length // 2, -2, -1]], [1 / 3, 1 / 3, 0.5, 0.5, 0.5], atol=0.08)


def test_a_rare_word_is_drawn_directly():
    assert DFA.from_regex("(abab)*").sample_words(2000, 2, seed=0) == [("a", "b") * 1000] * 2


@pytest.mark.parametrize("symbols", [2, 3, 10, 64])
def test_a_rank_is_the_words_digits_on_both_sides_of_64_bits(symbols):
    for length in range(5, 70, 4):
        ranked = RankedWords(np.zeros((1, symbols), np.int64), np.array([True]), 0, length)
        ranks = [(ranked.total - 1) * part // 7 for part in range(8)]
        digits = [[r // symbols**at % symbols for at in reversed(range(length))] for r in ranks]
        assert ranked.at(ranks).tolist() == digits


def test_the_seed_decides_the_sample():
    dfa = DFA.from_regex("[ab]*")
    first = dfa.sample_words(80, 5, seed=3)
    assert first == dfa.sample_words(80, 5, seed=np.random.default_rng(3))
    assert first != dfa.sample_words(80, 5, seed=4)


def test_impossible_requests_are_refused():
    dfa = DFA.from_regex("(aa)*")
    with pytest.raises(AutomatonError, match="the language has 0"):
        dfa.sample_words(3, 1, seed=0)
    with pytest.raises(AutomatonError, match="2 distinct words"):
        dfa.sample_words(2, 2, seed=0, distinct=True)
    with pytest.raises(AutomatonError, match="length must be"):
        dfa.count_words(-1)
    with pytest.raises(AutomatonError, match="limit"):
        dfa.count_words(10**12)
    with pytest.raises(AutomatonError, match="limit"):
        dfa.sample_words(2, 10**12, seed=0)


def test_counting_that_would_take_minutes_is_refused():
    large = DFA("ab", [[(2 * q) % 997, (2 * q + 1) % 997] for q in range(997)], [0])
    with pytest.raises(AutomatonError, match="Counting such long words"):
        large.count_words(100_000)


def test_a_wide_alphabet_is_counted_and_sampled_by_its_successors():
    symbols = [f"s{i}" for i in range(500)]
    ends_in_first_three = DFA(symbols, [[int(i < 3) for i in range(500)]] * 2, [1])
    assert ends_in_first_three.count_words(12) == 3 * 500**11
    words = ends_in_first_three.sample_words(12, 200, seed=0)
    assert {word[-1] for word in words} == set(symbols[:3])
    assert len({word[0] for word in words}) > 100
