"""Regexes under construction, which simplify as they are joined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import inf
from typing import TypeAlias

from .._limits import REGEX_NESTING
from .._types import Word


@dataclass(frozen=True)
class Factor:
    """`atom{low,high}`. The atom is a set of characters, a group of options or a long symbol."""

    atom: str
    low: int = 1
    high: float = 1
    characters: frozenset[str] = field(default=frozenset(), compare=False)
    options: tuple[Term, ...] = field(default=(), compare=False)
    depth: int = field(default=0, compare=False)

    @property
    def once(self) -> bool:
        return self.low == self.high == 1

    def __str__(self) -> str:
        signs: dict[tuple[int, float], str] = {
            (1, 1): "",
            (0, 1): "?",
            (0, inf): "*",
            (1, inf): "+",
        }
        if (self.low, self.high) in signs:
            return self.atom + signs[self.low, self.high]
        if self.low != self.high:
            return f"{self.atom}{{{self.low},{'' if self.high == inf else self.high}}}"
        counted = f"{self.atom}{{{self.low}}}"
        return self.atom * self.low if len(self.atom) * self.low <= len(counted) else counted


Term: TypeAlias = tuple[Factor, ...]  # a concatenation; () is the empty word


def length(term: Term) -> int:
    return sum(len(factor.atom) for factor in term)


def concatenate(left: Term, right: Term) -> Term:
    if not left or not right:
        return left or right
    a, b = left[-1], right[0]
    if a.atom == b.atom:
        return (*left[:-1], replace(a, low=a.low + b.low, high=a.high + b.high), *right[1:])
    if len(b.options) == 1 and left[-(size := len(b.options[0])) :] == b.options[0]:
        return (*left[:-size], replace(b, low=b.low + 1, high=b.high + 1), *right[1:])
    if len(a.options) == 1 and right[: (size := len(a.options[0]))] == a.options[0]:
        return (*left[:-1], replace(a, low=a.low + 1, high=a.high + 1), *right[size:])
    return left + right


class Writer:
    """Builds the terms whose text depends on the alphabet."""

    def __init__(self, alphabet: Word) -> None:
        self._long = {symbol for symbol in alphabet if len(symbol) > 1}

    def symbols(self, symbols: Word) -> Term:
        options: list[Term] = [
            (Factor(f"({''.join(map(_escape, s))})", depth=1),) for s in symbols if len(s) > 1
        ]
        if characters := frozenset(s for s in symbols if len(s) == 1):
            options.insert(0, (_character_set(characters),))
        return self._choice(options)

    def union(self, left: Term, right: Term) -> Term:
        start = _shared(left, right)
        prefix, left, right = left[:start], left[start:], right[start:]
        end = _shared(left[::-1], right[::-1])
        suffix = left[len(left) - end :]
        options: list[Term] = []
        for side in left[: len(left) - end], right[: len(right) - end]:
            grouped = len(side) == 1 and side[0].once and side[0].options
            options += side[0].options if grouped else (side,)
        options = _merged(options)
        middle = self._choice([option for option in options if option])
        if () in options:
            middle = self.repeat(middle, 1)
        return concatenate(concatenate(prefix, middle), suffix)

    def repeat(self, term: Term, high: float) -> Term:
        """From none to `high` copies, where `high` is 1 or infinite."""
        if not term:
            return term
        factor = term[0] if len(term) == 1 and term[0].low <= 1 else self._group([term])
        return (replace(factor, low=0, high=factor.high * high),)

    def text(self, term: Term) -> str:
        parts = list(map(str, term))
        if self._long and all(len(f.characters) == 1 and f.low == f.high for f in term):
            spelled = "".join(min(factor.characters) * factor.low for factor in term)
            if spelled in self._long:
                # A set spells nothing, so this is not read back as the one long symbol.
                parts[0] = str(replace(term[0], atom=f"[{_escape_in_set(spelled[0])}]"))
        return "".join(parts)

    def _choice(self, options: list[Term]) -> Term:
        return (self._group(options),) if len(options) > 1 else options[0] if options else ()

    def _group(self, options: list[Term]) -> Factor:
        depth = 1 + max(factor.depth for option in options for factor in option)
        REGEX_NESTING.check(depth, "This automaton's regex")
        return Factor(f"({'|'.join(map(self.text, options))})", options=tuple(options), depth=depth)


def _shared(left: Term, right: Term) -> int:
    differences = (i for i, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(differences, min(len(left), len(right)))


def _merged(given: Iterable[Term]) -> list[Term]:
    """The options, each joined to the first earlier one that it can be. Linear in their number."""
    options: list[Term] = []
    longer: set[Term] = set()
    places: defaultdict[str | None, list[int]] = defaultdict(list)  # by atom; None for any set
    for option in given:
        if len(option) != 1:
            options += [option] * (option not in longer)
            longer.add(option)
            continue
        (factor,) = option
        rivals = sorted({*places[factor.atom], *(places[None] if factor.characters else ())})
        joins = ((index, _joined(factor, options[index][0])) for index in rivals)
        index, factor = next(((i, f) for i, f in joins if f), (len(options), factor))
        options[index : index + 1] = [(factor,)]
        for key in (factor.atom, None) if factor.characters else (factor.atom,):
            places[key] += [index] * (index not in places[key])
    return options


def _joined(a: Factor, b: Factor) -> Factor | None:
    if a.characters and b.characters and a.once and b.once:
        return _character_set(a.characters | b.characters)
    if a.atom == b.atom and max(a.low, b.low) <= min(a.high, b.high) + 1:
        return replace(a, low=min(a.low, b.low), high=max(a.high, b.high))
    return None


def _character_set(characters: frozenset[str]) -> Factor:
    text = _escape(min(characters)) if len(characters) == 1 else f"[{''.join(_ranges(characters))}]"
    return Factor(text, characters=characters)


def _ranges(characters: frozenset[str]) -> Iterable[str]:
    for _, run in groupby(enumerate(sorted(characters)), lambda pair: ord(pair[1]) - pair[0]):
        members = [_escape_in_set(character) for _, character in run]
        yield f"{members[0]}-{members[-1]}" if len(members) > 3 else "".join(members)


def _escape(character: str, special: str = r"\.^$*+?{}[]|()") -> str:
    if not character.isprintable():
        return character.encode("unicode_escape").decode()
    return "\\" * (character in special) + character


def _escape_in_set(character: str) -> str:
    return _escape(character, r"\^-[]&|~")
