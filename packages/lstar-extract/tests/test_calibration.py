"""The reported fidelity against the true agreement, on models whose words can all be listed."""

import hashlib
from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from learning_models import all_words, coin, flipped, no_three_zeros, random_dfa
from lstar_extract import Direct, Passive, extract, extract_probabilistic

WORDS = {"01": all_words("01", 10), "abc": all_words("abc", 6), "wxyz": all_words("wxyz", 5)}
PASSIVE = Passive(merged_states=16, patience=1)


def half_coin(words):
    return [word[:1] == ("0",) or toss for word, toss in zip(words, coin(words), strict=True)]


def votes(words):
    """Like a sentiment model: each symbol has a weight, and later ones count more."""
    weights = {"w": 1.0, "x": -1.3, "y": 0.45, "z": -0.2}
    return [sum(weights[s] * 1.2**n for n, s in enumerate(word)) > 0 for word in words]


@cache
def network_state(word):
    rng = np.random.default_rng(0)
    recurrent, inputs = rng.normal(size=(8, 8)) * 0.5, rng.normal(size=(3, 8))
    before = network_state(word[:-1]) if word[1:] else np.zeros(8)
    return np.tanh(recurrent @ before + inputs["abc".index(word[-1])]) if word else before


def network(words):
    return [int(network_state(word)[:3].argmax()) for word in words]


MODELS = [
    (half_coin, "01"),
    (flipped(no_three_zeros, 15), "01"),
    (votes, "wxyz"),
    (network, "abc"),
]


def reported_and_true(model, alphabet, method, cap, budget, seed):
    words = WORDS[alphabet]
    settings = {"method": method, "max_states": cap, "max_queries": budget, "time_limit": None}
    result = extract(model, alphabet, words=words, seed=seed, **settings)
    pairs = zip(result.automaton.outputs(words), model(words), strict=True)
    return result, np.mean([ours == theirs for ours, theirs in pairs])


def assert_calibrated(runs):
    measured = [(r.fidelity, truth) for r, truth in runs if r.fidelity.count]
    assert len(measured) >= 0.9 * len(runs)
    assert -0.08 <= np.mean([f.rate - truth for f, truth in measured]) <= 0.01
    # A true share of 1 in 20 shows as more than that in many a small sample.
    assert sum(f.low > truth for f, truth in measured) <= binom.ppf(0.9, len(measured), 1 / 20)


def test_the_unasked_words_would_flatter_a_half_coin_and_the_fidelity_does_not():
    runs = [reported_and_true(half_coin, "01", "direct", None, 5000, seed) for seed in range(8)]
    assert_calibrated(runs)
    assert np.mean([r.held_out.kept.rate - truth for r, truth in runs]) > 0.03


@pytest.mark.slow
@pytest.mark.parametrize(("model", "alphabet"), MODELS)
def test_it_is_calibrated_over_methods_caps_and_budgets(model, alphabet):
    methods = "auto", "direct", Direct(learner="lstar"), PASSIVE
    settings = enumerate(product(methods, (4, 12, None), (1000, 5000)))
    assert_calibrated([reported_and_true(model, alphabet, *s, seed) for seed, s in settings])


@pytest.mark.parametrize("method", ["auto", "direct", Direct(learner="lstar"), PASSIVE])
@pytest.mark.parametrize(("alphabet", "budget"), [("01", 3000), ("abc", 8000)])
def test_a_coin_scores_one_half_at_every_size_and_gets_a_few_states(method, alphabet, budget):
    result, _ = reported_and_true(coin, alphabet, method, None, budget, 0)
    assert result.frontier[0].fidelity.count >= 200
    assert result.automaton.num_states <= 4
    for f in (entry.fidelity for entry in result.frontier if entry.fidelity.count):
        assert abs(f.rate - 0.5) < 2 / np.sqrt(f.count)


@pytest.mark.parametrize("seed", range(6))
def test_a_language_that_was_learned_exactly_scores_one(seed):
    dfa = random_dfa(3 + 2 * seed, "01", seed)
    result, truth = reported_and_true(dfa.outputs, "01", "auto", None, 10_000, seed)
    assert truth == result.fidelity.rate == 1


@pytest.mark.parametrize("ending", [1, 0.1])
def test_a_random_distribution_for_each_prefix_is_said_not_to_generalise(ending):
    def model(words):
        digests = [list(hashlib.sha256("".join(word).encode()).digest()[:3]) for word in words]
        rows = (np.array(digests) + 1) * [1, 1, ending]
        return rows / rows.sum(axis=1, keepdims=True)

    result = extract_probabilistic(model, "ab", max_queries=5000, max_states=15, time_limit=None)
    assert any("does not generalise" in note for note in result.notes)
    assert result._repr_html_().count("does not generalise") == 1
