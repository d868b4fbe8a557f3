"""The compiled search against a plain rerun of every word."""

import numpy as np
import pytest

from lstar_extract._base.codes import random_codes
from lstar_extract._base.hypothesis import Hypothesis
from lstar_extract._base.sample import Sample
from lstar_extract._regular.learners.local_search import LocalSearch
from lstar_extract._teacher.budget import Budget


def random_hypothesis(rng, states, symbols):
    return Hypothesis(rng.integers(states, size=(states, symbols)), rng.integers(3, size=states))


def plain_errors(hypothesis, sample):
    errors = 0
    for code, label in zip(sample.codes, sample.labels, strict=True):
        state = 0
        for letter in code:
            state = hypothesis.transitions[state, ord(letter)]
        errors += hypothesis.outputs[state] != label
    return errors


@pytest.mark.parametrize(("states", "symbols"), [(3, 1), (8, 2), (40, 3), (150, 2)])
def test_every_move_counts_its_errors_truly_and_polishing_never_adds_one(states, symbols):
    rng = np.random.default_rng(states)
    codes = random_codes(rng, symbols, rng.integers(12, size=1500))
    sample = Sample(codes, random_hypothesis(rng, 12, symbols).labels(codes))
    search = LocalSearch(sample, Budget(), rng)
    fit = search.fit(random_hypothesis(rng, states, symbols))
    for _ in range(4):
        grown = search.grow(fit, 2)
        polished = search.polish(grown, passes=1)
        fit = search.shrink(polished, states)
        assert polished.errors <= grown.errors
        assert fit.size < polished.size
        for move in grown, polished, fit:
            assert move.errors == plain_errors(move.hypothesis, sample)


def test_polishing_repairs_a_few_wrong_transitions():
    rng = np.random.default_rng(0)
    truth, codes = random_hypothesis(rng, 20, 2), random_codes(rng, 2, rng.integers(12, size=5000))
    table = truth.transitions.copy()
    table[truth.states(codes[:3]), 0] = 0
    search = LocalSearch(Sample(codes, truth.labels(codes)), Budget(), rng)
    damaged = search.fit(Hypothesis(table, truth.outputs))
    assert damaged.errors > 500
    assert search.polish(damaged, passes=5).errors == 0
