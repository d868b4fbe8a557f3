"""Regular languages that uniform random words hardly tell from simpler ones."""

import operator

import numpy as np

from dfa_core import DFA


def _dfa(alphabet, start, step, accepts):
    states, rows = [start], []
    for state in states:
        targets = [step(state, symbol) for symbol in alphabet]
        states += [target for target in dict.fromkeys(targets) if target not in states]
        rows.append([states.index(target) for target in targets])
    return DFA(alphabet, rows, [n for n, state in enumerate(states) if accepts(state)]).minimize()


def _word(rng, length, symbols):
    return "".join(rng.choice(list(symbols), length))


def _after(factor, matched, symbol):
    text = factor[:matched] + symbol
    return max(n for n in range(len(factor) + 1) if text.endswith(factor[:n]))


def _counting(alphabet, factor, add, accepts):
    def step(state, symbol):
        matched = _after(factor, state[0], symbol)
        return matched, add(state[1]) if matched == len(factor) else state[1]

    return _dfa(alphabet, (0, 0), step, lambda state: accepts(state[1]))


def _holding(alphabet, goal):
    return _dfa(alphabet, 0, lambda n, x: n + (goal[n : n + 1] == x), lambda n: n == len(goal))


def threshold(rng, alphabet):
    """A factor occurs at least so many times."""
    factor = _word(rng, rng.integers(1, 3), alphabet)
    least = int(rng.integers(10, 15)) // len(factor)
    return _counting(alphabet, factor, lambda n: min(least, n + 1), lambda n: n == least)


def subsequence(rng, alphabet):
    """The word holds a periodic word, or one of two symbols, as a subsequence."""
    length, pair = rng.integers(10, 15), _word(rng, 2, alphabet)
    periodic = rng.random() < 0.5
    block = _word(rng, rng.integers(1, 4), alphabet) if periodic else _word(rng, length, pair)
    return _holding(alphabet, (block * length)[:length])


def tier(rng, alphabet):
    """Without the symbols off a tier, the word does not hold a periodic factor."""
    symbols = rng.choice(list(alphabet), rng.integers(2, min(len(alphabet), 4) + 1), replace=False)
    factor = (_word(rng, rng.integers(1, 4), symbols) * 14)[: rng.integers(6, 13)]

    def step(matched, symbol):
        done = matched == len(factor) or symbol not in symbols
        return matched if done else _after(factor, matched, symbol)

    return _dfa(alphabet, 0, step, lambda matched: matched < len(factor))


def modulo(rng, alphabet):
    """The count of a factor has a given remainder."""
    factor, modulus = _word(rng, rng.integers(1, 3), alphabet), int(rng.choice([5, 7, 11]))
    remainder = rng.integers(modulus)
    return _counting(alphabet, factor, lambda n: (n + 1) % modulus, lambda n: n == remainder)


def _clause(rng, alphabet):
    """A factor that occurs a few times, or a subsequence."""
    if rng.random() < 0.3:
        return _holding(alphabet, _word(rng, rng.integers(3, 7), alphabet))
    length = int(rng.integers(2, 5))
    factor, least = _word(rng, length, alphabet), int(rng.integers(1, 7 - length))
    return _counting(alphabet, factor, lambda n: min(least, n + 1), lambda n: n == least)


def combination(rng, alphabet):
    """Two such clauses, of which one may hide the other."""
    parts = _clause(rng, alphabet), _clause(rng, alphabet)
    join = (operator.and_, operator.or_, operator.gt)[rng.integers(3)]

    def step(states, symbol):
        column = alphabet.index(symbol)
        return tuple(int(p.transitions[q, column]) for p, q in zip(parts, states, strict=True))

    def accepts(states):
        return join(*(p.labels[q] for p, q in zip(parts, states, strict=True)))

    return _dfa(alphabet, (0, 0), step, accepts)


def protocol(rng, alphabet):
    """A random automaton in which most moves are forbidden."""
    size = int(rng.integers(6, 25))
    table = np.full((size + 1, len(alphabet)), size)
    for row in table[:-1]:
        moves = rng.choice(len(alphabet), rng.integers(1, 3), replace=False)
        row[moves] = rng.integers(size, size=len(moves))
    return DFA(alphabet, table, np.flatnonzero(rng.random(size) < 0.3).tolist()).minimize()


def brackets(rng, alphabet):
    """Brackets of one or two kinds, nested to a bounded depth. Other symbols are ignored."""
    kinds = int(rng.integers(1, min(len(alphabet) // 2, 2) + 1))
    deepest = rng.integers(4, 13) if kinds == 1 else rng.integers(2, 5)

    def step(stack, symbol):
        kind, closes = divmod(alphabet.index(symbol), 2)
        if stack is None or kind >= kinds:
            return stack
        if closes:
            return stack[:-1] if stack[-1:] == (kind,) else None
        return (*stack, kind) if len(stack) < deepest else None

    return _dfa(alphabet, (), step, lambda stack: stack == ())


def bounded(rng, alphabet):
    """A simple rule that changes once a run of one symbol, or the word itself, is long."""
    runs, limit = rng.random() < 0.5, int(rng.integers(8, 36))
    counted, watched = _word(rng, 2, alphabet)

    def step(state, symbol):
        count, odd = state
        if count < limit:
            count = count + 1 if symbol == counted or not runs else 0
        return count, odd != (symbol == watched)

    return _dfa(alphabet, (0, False), step, lambda state: state[1] and state[0] < limit)


FAMILIES = threshold, subsequence, tier, modulo, combination, protocol, brackets, bounded
ALPHABETS = "abcd", "ab", "abcdefgh"


def rare_language(seed):
    alphabet = ALPHABETS[seed // len(FAMILIES) % len(ALPHABETS)]
    return FAMILIES[seed % len(FAMILIES)](np.random.default_rng(seed), alphabet)
