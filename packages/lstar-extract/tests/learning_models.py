"""Plain functions to learn from, with no automaton library behind them."""

import hashlib
import re
import zlib
from itertools import product

import numpy as np

from dfa_core import DFA

TOMITA_4 = DFA("01", [[1, 0], [2, 0], [3, 0], [3, 3]], [0, 1, 2])


def matching(pattern):
    return lambda words: [re.fullmatch(pattern, "".join(word)) is not None for word in words]


def no_three_zeros(words):
    return ["000" not in "".join(word) for word in words]


def flipped(model, percent, salt=""):
    """The model with a fixed, arbitrary share of its labels inverted."""

    def noisy(words):
        flips = (zlib.crc32((salt + "".join(word)).encode()) % 100 < percent for word in words)
        return [label != flip for label, flip in zip(model(words), flips, strict=True)]

    return noisy


def coin(words):
    """A fair coin for each word, with nothing to learn."""
    return [hashlib.sha256(" ".join(word).encode()).digest()[0] < 128 for word in words]


def more_ones(words):
    """Not regular, so no learner converges on it."""
    return [2 * word.count("1") > len(word) for word in words]


def random_dfa(states, alphabet, seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(states, size=(states, len(alphabet)))
    return DFA(alphabet, table, rng.random(states) < 0.5).minimize()


def random_words(count, alphabet="01", longest=16, seed=0):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(longest + 1, size=count)
    return list(dict.fromkeys(tuple(rng.choice(list(alphabet), n).tolist()) for n in lengths))


def all_words(alphabet, longest):
    return [word for length in range(longest + 1) for word in product(alphabet, repeat=length)]


class Recorded:
    """A model that keeps the batches it was given."""

    def __init__(self, model):
        self.model = model
        self.batches = []

    def __call__(self, words):
        self.batches.append(list(words))
        return self.model(words)

    @property
    def words(self):
        return [word for batch in self.batches for word in batch]
