"""Languages that need counters or a stack, as tasks of telling members from near misses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from random import Random

import numpy as np

from dfa_core import CounterAutomaton, MemoryAutomaton, PushdownAutomaton
from icl_data._errors import DataError, checked_count
from icl_data._formal.dataset import FormalSet, followed_by_blanks
from icl_data._splits import check_numbers, stream

_UNIFORM_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class MemoryLanguage:
    """A language that no finite automaton accepts. `memory_language` gives the built-in ones.

    Attributes:
        name: What messages call it.
        automaton: Accepts exactly the language.
        member: From a generator and a length to a member that is as long as can be within it.
    """

    name: str
    automaton: MemoryAutomaton
    member: Callable[[Random, int], str]

    def __repr__(self) -> str:
        return f"<MemoryLanguage {self.name}>"

    def words(self, count: int, lengths: Iterable[int], *, seed: int = 0) -> list[str]:
        """Draw words of about these lengths, with repeats. Every second one is a member.

        A fifth of the others are uniform, and the rest are members with a few edits.

        Raises:
            DataError: A setting is invalid, or a length is below 1.
        """
        sizes = [checked_count("A length", length, 1) for length in lengths]
        if not sizes:
            raise DataError("Give at least one length.")
        check_numbers(
            checked_count("count", count, 1), max(sizes), "Ask for fewer or shorter words."
        )
        random = Random(int(stream(seed, f"memory {self.name}").integers(2**63)))
        words = [self.member(random, random.choice(sizes)) for _ in range(count)]
        waiting, symbols = list(range(1, count, 2)), self.automaton.alphabet
        while waiting:
            for row in waiting:
                word, at = words[row], random.randint(0, len(words[row]))
                new, skipped = random.choice([(1, 0), (1, 1), (0, 1)])
                words[row] = word[:at] + random.choice(symbols) * new + word[at + skipped :]
                if random.random() < _UNIFORM_SHARE:
                    words[row] = "".join(random.choices(symbols, k=random.choice(sizes)))
            members = self.automaton.accepts_many([words[row] for row in waiting]).tolist()
            waiting = [
                r for r, m in zip(waiting, members, strict=True) if m or random.random() < 0.25
            ]
        return words

    def sample(self, count: int, lengths: Iterable[int], *, seed: int = 0) -> FormalSet:
        """The same words for a trainer. Each is followed by one blank, where its class is due."""
        words, symbols = self.words(count, lengths, seed=seed), self.automaton.alphabet
        sizes, numbers = np.array(list(map(len, words))), {s: n for n, s in enumerate(symbols)}
        inputs = np.full((count, sizes.max()), -1, np.int64)
        inputs[np.arange(sizes.max()) < sizes[:, None]] = [numbers[s] for s in "".join(words)]
        answers = self.automaton.accepts_many(words).astype(np.int64)[:, None]
        return followed_by_blanks(symbols, ("no", "yes"), inputs, answers)


def _majority(random: Random, length: int) -> str:
    """The lead is mostly small, or the commoner symbol would show at a glance."""
    fewer = max((length - 1) // 2 - int(random.expovariate(0.5)), 0)
    return "".join(random.sample("a" * (length - fewer) + "b" * fewer, length))


def _brackets(pairs: list[str], random: Random, length: int) -> str:
    word, stack, opening = "", list[str](), random.uniform(0.45, 0.75)
    for left in range(length - length % 2, 0, -1):
        if not stack or (len(stack) < left - 1 and random.random() < opening):
            stack.append(pair := random.choice(pairs))
            word += pair[0]
        else:
            word += stack.pop()[1]
    return word


def _blocks(weights: tuple[int, ...], _: Random, length: int) -> str:
    return "".join(
        s * weight * (length // sum(weights)) for s, weight in zip("abc", weights, strict=False)
    )


def _reversal(random: Random, length: int) -> str:
    half = "".join(random.choices("ab", k=(length - 1) // 2))
    return f"{half}#{half[::-1]}"


def _in_order(steps: list[list[int]]) -> CounterAutomaton:
    """The state is the last symbol, or a dead one once the symbols were out of order."""
    size, views = len(steps), 3 ** len(steps[0])
    table = [[[s if s >= q else size for s in range(size)]] for q in range(size + 1)]
    labels = [[q < size and view == views // 2 for view in range(views)] for q in range(size + 1)]
    return CounterAutomaton("abc"[:size], table, steps, labels)


def _automata() -> dict[str, tuple[MemoryAutomaton, Callable[[Random, int], str]]]:
    no, yes = False, True
    dyck_1 = [[[1, 1], [0, 1], [0, 0]], [[1, 1]] * 3], [[1], [-1]], [[no, yes, no], [no] * 3]
    closing = [[[0, 1, 0, 1], [0, 0, 0, 1], [0, 1, 0, 0]], [[1] * 4] * 3]
    dyck_2 = closing, [1, -1, 2, -1], [[yes, no, no], [no] * 3], "(["
    halves = [[[0, 0, 1]] * 3, [[2, 2, 2], [1, 2, 2], [2, 1, 2]], [[2] * 3] * 3]
    moves = [[[1, 2, 0]], [[-1, -1, 0]], [[0, 0, 0]]]
    reversal = halves, moves, [[no] * 3, [yes, no, no], [no] * 3], "ab"
    return {
        "majority": (CounterAutomaton("ab", [[[0]]], [[1], [-1]], [[no, no, yes]]), _majority),
        "dyck-1": (CounterAutomaton("()", *dyck_1), partial(_brackets, ["()"])),
        "anbn": (_in_order([[1], [-1]]), partial(_blocks, (1, 1))),
        "anb2n": (_in_order([[2], [-1]]), partial(_blocks, (1, 2))),
        "anbncn": (_in_order([[1, 0], [-1, 1], [0, -1]]), partial(_blocks, (1, 1, 1))),
        "dyck-2": (PushdownAutomaton("()[]", *dyck_2), partial(_brackets, ["()", "[]"])),
        "reversal": (PushdownAutomaton("ab#", *reversal), _reversal),
    }


_LANGUAGES = {name: MemoryLanguage(name, *parts) for name, parts in _automata().items()}
MEMORY_LANGUAGES = tuple(_LANGUAGES)


def memory_language(name: str) -> MemoryLanguage:
    """One of `MEMORY_LANGUAGES`. Raises `DataError` for another name."""
    if not isinstance(name, str) or name not in _LANGUAGES:
        raise DataError(f"There is no language {name!r}. There are: {', '.join(_LANGUAGES)}.")
    return _LANGUAGES[name]
