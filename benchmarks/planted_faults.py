"""Models that follow a specification but for one planted fault, whose shortest witness is known."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from dfa_core import DFA, Word
from icl_data import memory_language

Function = Callable[[list[Word]], list[bool]]


@dataclass(frozen=True)
class Fault:
    """`specification` is a DFA or a function, and `shortest` the length of a shortest error."""

    model: Function
    specification: DFA | Function
    alphabet: Word
    shortest: int


def _function(dfa: DFA) -> Function:
    return lambda words: dfa.accepts_many(words).tolist()


def _planted(right: DFA, wrong: DFA, seed: int) -> Fault:
    """Every second specification is only a function."""
    witness = right.distinguishing_word(wrong)
    assert witness is not None
    given = _function(right) if seed % 2 else right
    return Fault(_function(wrong), given, right.alphabet, len(witness))


def _language(rng: np.random.Generator, alphabet: str) -> DFA:
    """A random DFA, or a language whose members are rare among uniform words."""
    if rng.random() < 0.5:
        size = int(rng.integers(3, 20))
        return DFA(alphabet, rng.integers(size, size=(size, len(alphabet))), np.arange(0, size, 2))
    blocks = ["".join(rng.choice([*alphabet], rng.integers(1, 4))) for _ in range(4)]
    return DFA.from_regex("({}|{}|{})*{}".format(*blocks), alphabet=alphabet)


def depth_limit(seed: int) -> Fault:
    """Rejects brackets of one or two kinds that nest more than 5 to 40 deep."""
    rng = np.random.default_rng([0, seed])
    brackets = memory_language(f"dyck-{1 + seed % 2}").automaton
    limit = int(rng.integers(5, 41))

    def specification(words: list[Word]) -> list[bool]:
        return brackets.accepts_many(words).tolist()  # type: ignore[no-any-return]

    def model(words: list[Word]) -> list[bool]:
        depths = (max(accumulate(1 if s in "([" else -1 for s in w), default=0) for w in words)
        return [y and depth <= limit for y, depth in zip(specification(words), depths, strict=True)]

    return Fault(model, specification, brackets.alphabet, 2 * (limit + 1))


def rare_substring(seed: int) -> Fault:
    """Rejects the members that hold one substring, of 12 to 16 bits."""
    rng = np.random.default_rng([1, seed])
    while True:
        alphabet, size = [("ab", int(rng.integers(12, 17))), ("abcd", int(rng.integers(6, 9)))][
            rng.integers(2)
        ]
        right = _language(rng, alphabet)
        if lengths := [n for n in range(30, 36) if right.count_words(n)]:
            member = "".join(right.sample_words(lengths[0], 1, seed=int(rng.integers(2**30)))[0])
            holding = DFA.from_regex(f"[{alphabet}]*{member[5 : 5 + size]}[{alphabet}]*")
            return _planted(right, right - holding, seed)


def count(seed: int) -> Fault:
    """Rejects the members in which one symbol occurs exactly, or at least, 10 to 40 times."""
    rng = np.random.default_rng([2, seed])
    while True:
        alphabet, times = "abcd"[: rng.integers(2, 5)], int(rng.integers(10, 41))
        right, table = (
            _language(rng, alphabet),
            np.arange(times + 2)[:, None].repeat(len(alphabet), 1),
        )
        table[:-1, rng.integers(len(alphabet))] += 1
        wrong = right - DFA(alphabet, table, [times, times + 1][: rng.integers(1, 3)])
        if 0 < len(right.distinguishing_word(wrong) or ()) <= 100:
            return _planted(right, wrong, seed)


def wrong_transition(seed: int) -> Fault:
    """Redirects one of the deepest transitions of 20 to 200 states, where most moves go back."""
    rng = np.random.default_rng([3, seed])
    while True:
        alphabet, size = "abcd"[: rng.integers(2, 5)], int(rng.integers(20, 201))
        table = rng.integers(np.arange(1, size + 1)[:, None], size=(size, len(alphabet)))
        for state in range(1, size):
            table[rng.integers(max(state - 3, 0), state), rng.integers(len(alphabet))] = state
        right = DFA(alphabet, table, rng.random(size) < 0.5).minimize()
        changed = right.transitions.copy()
        changed[-1, rng.integers(len(alphabet))] = rng.integers(right.num_states)
        wrong = DFA(alphabet, changed, right.accepting)
        if right.num_states >= 20 and 0 < len(right.distinguishing_word(wrong) or ()) <= 100:
            return _planted(right, wrong, seed)


KINDS: dict[str, Callable[[int], Fault]] = {
    "a depth limit": depth_limit,
    "a rare substring": rare_substring,
    "a count": count,
    "a wrong transition": wrong_transition,
}
