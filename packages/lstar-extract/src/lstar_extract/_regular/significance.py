"""Whether one automaton is better than another by more than luck."""

import math

import numpy as np
from numpy.typing import NDArray

from .._base.hypothesis import Hypothesis


def sign_test(wins: int, losses: int) -> float:
    """Return the chance that a fair coin, tossed `wins + losses` times, does at least as well."""
    if wins <= losses:
        return 1.0
    total, term, tail = wins + losses, 1.0, 0.0
    for fewer in range(losses, -1, -1):
        tail += term
        term *= fewer / (total - fewer + 1)
    return tail * 2 ** (_log_choose(total, losses) - total)


def description_length(hypothesis: Hypothesis, wrong: NDArray[np.bool_], num_labels: int) -> float:
    """Return the bits that spell out an automaton, and then the words that it mislabels.

    Learning words by heart saves no bits, so this may be read on words that learning has used.
    """
    size, errors = hypothesis.num_states, int(wrong.sum())
    table = hypothesis.transitions.size * math.log2(size) - math.lgamma(size) / math.log(2)
    outputs = size * math.log2(num_labels)
    return table + outputs + _log_choose(len(wrong), errors) + errors * math.log2(num_labels - 1)


def _log_choose(total: int, some: int) -> float:
    nats = math.lgamma(total + 1) - math.lgamma(some + 1) - math.lgamma(total - some + 1)
    return nats / math.log(2)
