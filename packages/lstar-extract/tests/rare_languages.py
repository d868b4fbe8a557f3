"""Regular languages over four symbols that uniform random words hardly tell from simpler ones."""

import numpy as np

from dfa_core import DFA

ALPHABET = "abcd"


def _dfa(start, step, accepts):
    states, rows = [start], []
    for state in states:
        targets = [step(state, symbol) for symbol in ALPHABET]
        states += [target for target in dict.fromkeys(targets) if target not in states]
        rows.append([states.index(target) for target in targets])
    return DFA(ALPHABET, rows, [n for n, state in enumerate(states) if accepts(state)]).minimize()


def _word(rng, length, symbols=ALPHABET):
    return "".join(rng.choice(list(symbols), length))


def _after(factor, matched, symbol):
    text = factor[:matched] + symbol
    return max(n for n in range(len(factor) + 1) if text.endswith(factor[:n]))


def threshold(rng):
    """A factor occurs at least so many times."""
    factor = _word(rng, rng.integers(1, 3))
    least = int(rng.integers(10, 15)) // len(factor)

    def step(state, symbol):
        matched = _after(factor, state[0], symbol)
        return matched, min(least, state[1] + (matched == len(factor)))

    return _dfa((0, 0), step, lambda state: state[1] == least)


def subsequence(rng):
    """The word holds a periodic word, or one of two symbols, as a subsequence."""
    length = rng.integers(10, 15)
    block = (
        _word(rng, rng.integers(1, 4)) if rng.random() < 0.5 else _word(rng, length, _word(rng, 2))
    )
    goal = (block * length)[:length]
    return _dfa(0, lambda n, symbol: n + (goal[n : n + 1] == symbol), lambda n: n == length)


def tier(rng):
    """Without the symbols off a tier, the word does not hold a periodic factor."""
    symbols = rng.choice(list(ALPHABET), rng.integers(2, 5), replace=False).tolist()
    factor = (_word(rng, rng.integers(1, 4), symbols) * 14)[: rng.integers(6, 13)]

    def step(matched, symbol):
        done = matched == len(factor) or symbol not in symbols
        return matched if done else _after(factor, matched, symbol)

    return _dfa(0, step, lambda matched: matched < len(factor))


def modulo(rng):
    """The count of a factor has a given remainder."""
    factor, modulus = _word(rng, rng.integers(1, 3)), int(rng.choice([5, 7, 11]))
    remainder = rng.integers(modulus)

    def step(state, symbol):
        matched = _after(factor, state[0], symbol)
        return matched, (state[1] + (matched == len(factor))) % modulus

    return _dfa((0, 0), step, lambda state: state[1] == remainder)


FAMILIES = threshold, subsequence, tier, modulo


def rare_language(seed):
    return FAMILIES[seed % len(FAMILIES)](np.random.default_rng(seed))
