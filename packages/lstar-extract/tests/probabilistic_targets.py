"""Language models whose truth is known: probabilistic automata, and hidden Markov models."""

import hashlib

import numpy as np

from dfa_core import ProbabilisticAutomaton


def alphabet_of(size):
    return tuple("abcdefghijklmnopqrstuvwxyz"[:size])


def random_automaton(states, symbols, seed, *, kinds=None, possible=1.0, end=0.06):
    """A minimal target. With `kinds`, its states share that many distributions."""
    rng = np.random.default_rng(seed)
    rows = rng.dirichlet(np.ones(symbols), kinds or states)
    allowed = rng.random(rows.shape) < possible
    allowed[np.arange(len(rows)), rows.argmax(axis=1)] = True
    rows *= allowed
    ends = rng.uniform(0, 2 * end, (len(rows), 1))
    rows = np.hstack([rows / rows.sum(axis=1, keepdims=True) * (1 - ends), ends])
    table = rng.integers(states, size=(states, symbols))
    rows = rows[np.arange(states) % len(rows)]
    return ProbabilisticAutomaton(alphabet_of(symbols), table, rows).minimize()


def counter(modulus):
    """Only the count of a's tells its states apart, and all but one have the same distribution."""
    table = [[(state + 1) % modulus, state] for state in range(modulus)]
    rows = [[0.2, 0.7, 0.1]] + [[0.5, 0.48, 0.02]] * (modulus - 1)
    return ProbabilisticAutomaton("ab", table, rows)


class HiddenMarkov:
    """The exact next-symbol distributions of a random hidden Markov model, by filtering."""

    def __init__(self, states, symbols, seed, concentration=0.3, end=0.06):
        rng = np.random.default_rng(seed)
        self.alphabet = alphabet_of(symbols)
        self.moves = rng.dirichlet(np.full(states, concentration), states)
        self.emissions = rng.dirichlet(np.full(symbols, concentration), states) * (1 - end)
        self.emissions = np.hstack([self.emissions, np.full((states, 1), end)])
        self.first = rng.dirichlet(np.ones(states))

    def __call__(self, words):
        column = {symbol: i for i, symbol in enumerate(self.alphabet)}
        beliefs = np.tile(self.first, (len(words), 1))
        for t in range(max(map(len, words))):
            live = [i for i, word in enumerate(words) if len(word) > t]
            seen = beliefs[live] * self.emissions.T[[column[words[i][t]] for i in live]]
            beliefs[live] = seen / seen.sum(axis=1, keepdims=True) @ self.moves
        return beliefs @ self.emissions


def noise(words, width, salt=""):
    """A row of uniform numbers for each word, which depends on nothing else."""
    digests = (hashlib.shake_128(repr((salt, word)).encode()).digest(2 * width) for word in words)
    return (np.frombuffer(b"".join(digests), "<u2").reshape(-1, width) + 0.5) / 65536


def random_distributions(symbols):
    """The coin of language models: an independent distribution for each prefix."""

    def model(words):
        rows = -np.log(noise(words, symbols + 1)) * ([1] * symbols + [0.07 * symbols])
        return rows / rows.sum(axis=1, keepdims=True)

    return model


def blurred(target, amount):
    """The target as a network might have learned it: each prefix is off in a way of its own."""

    def model(words):
        rows = target.next_probabilities(words) + 1e-4
        rows *= np.exp(amount * (2 * noise(words, rows.shape[1]) - 1))
        return rows / rows.sum(axis=1, keepdims=True)

    return model
