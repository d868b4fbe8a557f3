"""Non-members one edit away from a member: the words that show where a language ends."""

import numpy as np

from dfa_core import DFA, Word

_TRIES = 4  # edits tried, of each kind, for each near miss wanted
# Substitution, deletion and insertion, as the symbols that each removes and adds.
_EDITS = ((1, 1), (1, 0), (0, 1))


def near_misses(dfa: DFA, length: int, count: int, rng: np.random.Generator) -> list[Word]:
    """Up to `count` distinct ones of this length, by random edits of uniformly drawn members."""
    edited: list[Word] = []
    tries = _TRIES * count
    for removed, added in _EDITS:
        source = length + removed - added
        if not tries or source < removed or not dfa.count_words(source):
            continue
        members = dfa.sample_words(source, tries, seed=rng)
        places = rng.integers(source - removed + 1, size=tries).tolist()
        symbols = rng.integers(len(dfa.alphabet), size=tries).tolist()
        edited += [
            word[:place] + dfa.alphabet[symbol : symbol + added] + word[place + removed :]
            for word, place, symbol in zip(members, places, symbols, strict=True)
        ]
    distinct = list(dict.fromkeys(edited))
    rejected = np.flatnonzero(~dfa.accepts_many(distinct))
    return [distinct[index] for index in rng.permutation(rejected)[:count]]
