"""Regular languages by name, regex, file or automaton."""

import difflib
import os
import re
from collections.abc import Callable, Iterable
from typing import TypeAlias

import dfa_core
from dfa_core import DFA
from icl_data._errors import DataError, as_data_error

LanguageLike: TypeAlias = DFA | str | os.PathLike[str]

PAPER_LANGUAGES = (
    "(aa)*",
    "(abab)*",
    "parity",
    "d2",
    "d4",
    *(f"tomita-{number}" for number in range(1, 8)),
    *(f"mod-{number}" for number in range(2, 6)),
)
"""The 16 languages of Zhang, Wei and Sun (2024), in the order of their Table 1."""

_OPERATOR = re.compile(r"[()|*+?\[{]")
_BITS = ("0", "1")
_LARGEST = 100_000  # n of a family, which has about n states


def _multiples(n: int) -> DFA:
    """Binary numbers divisible by n, high bit first. A state is the remainder so far."""
    return DFA(_BITS, [[2 * rest % n, (2 * rest + 1) % n] for rest in range(n)], [0])


def _brackets(n: int) -> DFA:
    """Balanced words, 0 opening and 1 closing, at most n deep. A state is the depth."""
    dead = n + 1
    rows = [[depth + 1, depth - 1 if depth else dead] for depth in range(dead)]
    return DFA(_BITS, [*rows, [dead, dead]], [0])


# Transitions [state][bit] from state 0, and the accepting states.
_TABLES = {
    "tomita-1": ([[1, 0], [1, 1]], [0]),
    "tomita-2": ([[2, 1], [0, 2], [2, 2]], [0]),
    "tomita-3": ([[0, 1], [2, 0], [3, 4], [2, 3], [4, 4]], [0, 1, 3]),
    "tomita-4": ([[1, 0], [2, 0], [3, 0], [3, 3]], [0, 1, 2]),
    "tomita-5": ([[1, 2], [0, 3], [3, 0], [2, 1]], [0]),
    "tomita-6": ([[1, 2], [2, 0], [0, 1]], [0]),
    "tomita-7": ([[0, 1], [2, 1], [2, 3], [4, 3], [4, 4]], [0, 1, 2, 3]),
    "parity": ([[0, 1], [1, 0]], [0]),
}
# The builder of each family, and its least n.
_FAMILIES: dict[str, tuple[Callable[[int], DFA], int]] = {
    "mod": (_multiples, 1),
    "d": (_brackets, 0),
}


def language(source: LanguageLike, *, alphabet: Iterable[str] | None = None) -> DFA:
    """The minimal DFA of a language.

    Args:
        source: A name ("tomita-1" to "tomita-7", "parity", "mod-N", "dN"; case and the hyphen are
            free), a regex, a DFA, or the path of an automaton file. Text with no regex operator
            but "." is a name or a path, so a misspelt one is never read as a one-word language.
        alphabet: The symbols, where they are not just the language's own.

    Raises:
        DataError: The name is unknown, or the regex or the file is invalid.
    """
    with as_data_error():
        if isinstance(source, str) and _OPERATOR.search(source) and not is_file(source):
            return DFA.from_regex(source, alphabet=alphabet).minimize()
        dfa = source if isinstance(source, DFA) else _named(source) or _stored(source)
        return (dfa if alphabet is None else dfa.with_alphabet(alphabet)).minimize()


def _named(source: object) -> DFA | None:
    parts = isinstance(source, str) and re.fullmatch(r"([a-z]+)[-_ ]?([0-9]*)", source.lower())
    if not parts:
        return None
    family, number = parts.groups()
    if table := _TABLES.get(f"{family}-{number}" if number else family):
        return DFA(_BITS, *table)
    if family not in _FAMILIES or not number:
        return None
    build, least = _FAMILIES[family]
    if not least <= float(number) <= _LARGEST:
        raise DataError(f"The number in {source!r} must be from {least} to {_LARGEST:,}.")
    return build(int(number))


def _stored(source: str | os.PathLike[str]) -> DFA:
    if not isinstance(source, str | os.PathLike):
        raise DataError(f"A language is a name, a regex, a DFA or a path, not {source!r}.")
    if isinstance(source, str) and not is_file(source):
        close = difflib.get_close_matches(source.lower(), PAPER_LANGUAGES, n=1)
        hint = f"Did you mean {close[0]!r}? " if close else ""
        raise DataError(
            f"{source!r} is neither a language's name nor a file. {hint}The names are tomita-1 to "
            f"tomita-7, parity, mod-N and dN. If it is a regex, write it as '({source})'."
        )
    automaton = dfa_core.load(source)
    if not isinstance(automaton, DFA):
        raise DataError(f"{source} holds a {type(automaton).__name__}, and a language needs a DFA.")
    return automaton


def is_file(text: str) -> bool:
    # Unlike Path.is_file, this does not raise on a regex longer than a file's name may be.
    return os.path.isfile(text)  # noqa: PTH113
