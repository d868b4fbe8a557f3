"""Seeded random automata, and plain references to judge the array algorithms by."""

from itertools import product

import numpy as np

from dfa_core import DFA, MooreMachine

AWKWARD_SYMBOLS = (
    *("<unk>", "</s>", "\\", "\n", ":", '"', "a,b", "é", " ", "a/b", "ε", "007", "\\N", "x\\"),
    *("&amp;", "&", "{a}", "->", "__start0", "\r", "\0", "label=x", "|", "😀", "-- ]]>"),
)


def random_dfa(seed, alphabet="ab", most=7):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(1, most + 1))
    table = rng.integers(size, size=(size, len(alphabet)))
    return DFA(alphabet, table, rng.random(size) < 0.4, int(rng.integers(size)))


def random_moore(seed, alphabet="ab", most=9):
    dfa, rng = random_dfa(seed, alphabet, most), np.random.default_rng([seed, 1])
    labels = [("x", 3, None)[i] for i in rng.integers(3, size=dfa.num_states)]
    return MooreMachine(alphabet, dfa.transitions, labels, dfa.start)


def chain(length):
    """Accepts only the word of `length` a's."""
    dead = length + 1
    return DFA("ab", [[min(state + 1, dead), dead] for state in range(dead + 1)], [length])


def all_words(alphabet, longest):
    """In shortlex order."""
    return [word for n in range(longest + 1) for word in product(alphabet, repeat=n)]


def walk(machine, word, state=None):
    state = machine.start if state is None else state
    for symbol in word:
        state = int(machine.transitions[state, machine.alphabet.index(symbol)])
    return state


def language(dfa, longest):
    return {word for word in all_words(dfa.alphabet, longest) if dfa.labels[walk(dfa, word)]}


def minimal_size(machine):
    """Moore's algorithm on dicts, over the reachable states."""
    table, states = machine.transitions.tolist(), [machine.start]
    for state in states:
        states += [target for target in set(table[state]) if target not in states]
    blocks = {state: machine.labels[state] for state in states}
    while True:
        numbers = {}
        refined = {
            s: numbers.setdefault((blocks[s], *(blocks[t] for t in table[s])), len(numbers))
            for s in states
        }
        if len(numbers) == len(set(blocks.values())):
            return len(numbers)
        blocks = refined
