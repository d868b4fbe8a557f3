"""Which automaton of the frontier is returned: a small one, but not at any price."""

import math
from itertools import islice

import numpy as np
import pytest

from learning_models import all_words, coin, flipped, no_three_zeros
from lstar_extract import Passive, extract
from lstar_extract._course.frontier import _wins, sign_test
from lstar_extract._regular.checks.random_words import mutations_of


def long_words(count, seed):
    """Words of about 70 symbols that repeat no symbol at once. One in twenty has an `e`."""
    rng = np.random.default_rng(seed)
    rows = np.array(list("abcd"))[rng.integers(1, 4, (count, 80)).cumsum(axis=1) % 4]
    rows[np.flatnonzero(rng.random(count) < 0.05), 30] = "e"
    return ["".join(row[: rng.integers(60, 81)]) for row in rows]


def strict(words):
    """Two states catch most of its rejections. Nearly every edit of a member is rejected."""
    texts = map("".join, words)
    banned = "e", "aa", "bb", "cc", "dd", "abcdabc", "dcbadcb", "acacbd" * 2
    return [not any(part in text for part in banned) for text in texts]


@pytest.mark.parametrize(("method", "seed"), [("auto", 1), ("direct", 2)])
def test_the_choice_has_a_price_in_errors_though_few_words_were_given(method, seed):
    # A little noise keeps every hypothesis from being exact.
    model, fresh = flipped(strict, percent=1), long_words(4000, seed=9)
    settings = {"method": method, "seed": seed, "max_states": 40, "max_queries": 20_000}
    result = extract(model, "abcde", words=long_words(500, seed), time_limit=None, **settings)
    truth = np.array(model(fresh))
    errors = {
        e.automaton: np.mean(e.automaton.accepts_many(fresh) != truth) for e in result.frontier
    }
    best = min(errors.values())
    assert errors[result.frontier[0].automaton] == np.mean(~truth) < 0.2
    assert best < 0.03 < min(x for automaton, x in errors.items() if automaton.num_states <= 2)
    assert errors[result.automaton] <= max(1.5 * best, best + 0.005)


def test_most_mutations_of_long_words_keep_their_local_rules_and_are_new():
    words, rng = long_words(300, seed=0), np.random.default_rng(0)
    drawn = list(islice(mutations_of(words, "abcde", rng), 1000))
    repeats = [any(2 * symbol in word for symbol in "abcd") for word in drawn]
    assert np.mean(repeats) < 0.25
    assert len(set(drawn) - set(words)) > 950
    assert abs(np.mean(list(map(len, drawn))) - np.mean(list(map(len, words)))) < 1


def half_coin(words):
    return [word[:1] == ("0",) or toss for word, toss in zip(words, coin(words), strict=True)]


@pytest.mark.parametrize("method", ["auto", "direct"])
@pytest.mark.parametrize("model", [half_coin, flipped(no_three_zeros, percent=1)])
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_noise_gives_a_small_answer_and_is_not_taken_for_growth(method, model, seed):
    words = all_words("01", 10)
    budget = {"max_queries": 12_000, "time_limit": None, "seed": seed}
    result = extract(model, "01", words=words, method=method, **budget)
    assert result.automaton.num_states <= 4
    assert not any("finite-state" in note for note in result.notes)


@pytest.mark.parametrize("seed", range(8))
def test_a_label_of_the_empty_word_alone_is_learned_exactly(seed):
    def model(words):
        return [("even", "odd")[word.count("a") % 2] if word else "idle" for word in words]

    words, method = all_words("ab", 7), Passive(patience=2)
    result = extract(model, "ab", words=words, method=method, time_limit=None, seed=seed)
    assert result.automaton.num_states == 3
    assert result.automaton.outputs(words) == model(words)


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (9, 1), (60, 40), (1100, 1000)])
def test_the_sign_test_is_the_binomial_tail(wins, losses):
    total = wins + losses
    tail = sum(math.comb(total, k) for k in range(wins, total + 1)) / 2**total
    assert sign_test(wins, losses) == pytest.approx(tail)


@pytest.mark.parametrize(
    ("words", "shared", "wins"), [(500, 2, True), (500, 40, False), (5000, 2, False)]
)
def test_less_evidence_will_do_only_where_the_small_automaton_passes_its_price(words, shared, wins):
    """Seven wins to none have a chance of 1 in 128, which is too much for a large leap in size."""
    large, small = np.arange(words) < shared, np.arange(words) < shared + 7
    assert _wins(large, small, level=0.001) == wins
