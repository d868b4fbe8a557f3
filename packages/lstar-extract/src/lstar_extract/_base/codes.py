"""Words inside the package.

A word is held as a `Code`: a str whose i-th character is `chr` of the i-th symbol's index. Joining,
slicing and hashing then run in C, at one byte a symbol for alphabets of up to 256.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import ExtractionError
from .protocols import Word

Code: TypeAlias = str
Ints: TypeAlias = NDArray[np.intp]

_LONGEST_IN_COLUMNS = 1000


class Codec:
    """Translates between words over an alphabet and their codes."""

    def __init__(self, alphabet: Iterable[str]) -> None:
        self.alphabet = _checked_alphabet(alphabet)
        self.letters: tuple[Code, ...] = tuple(map(chr, range(len(self.alphabet))))
        self._letter = dict(zip(self.alphabet, self.letters, strict=True))
        self._symbols = np.array(self.alphabet, dtype=object)

    def encode(self, words: Iterable[Sequence[str]], name: str = "words") -> list[Code]:
        """Return the codes of `words`; an error calls them `name`."""
        if isinstance(words, str) or not isinstance(words, Iterable):
            raise ExtractionError(f"{name} must be a list of words, not {words!r}.")
        letter = self._letter.__getitem__
        codes = []
        for index, word in enumerate(words):
            try:
                codes.append("".join(map(letter, word)))
            except KeyError as error:
                raise ExtractionError(
                    f"{name}[{index}], {word!r}, has the symbol {error.args[0]!r}, which is not in "
                    f"the alphabet {self.alphabet}. Add it to the alphabet or drop the word. A "
                    "word whose symbols have several characters must be a tuple or a list."
                ) from None
            except TypeError:
                raise ExtractionError(
                    f"{name}[{index}] is {word!r}, but a word is a sequence of str symbols."
                ) from None
        return codes

    def decode(self, codes: Sequence[Code]) -> list[Word]:
        if len(codes) > 1 and sum(map(len, codes)) > _LONGEST_IN_COLUMNS * len(codes):
            # Long words go one by one, as copies of them all would not fit the CPU's cache.
            return [word for code in codes for word in self.decode([code])]
        flat, bounds = flatten(codes)
        symbols = tuple(self._symbols[flat].tolist())
        return [symbols[start:end] for start, end in pairwise(bounds.tolist())]


def _checked_alphabet(alphabet: Iterable[str]) -> tuple[str, ...]:
    if not isinstance(alphabet, Iterable):
        raise ExtractionError(f"The alphabet must be a sequence of symbols, not {alphabet!r}.")
    symbols = list(alphabet)
    if not symbols:
        raise ExtractionError("The alphabet is empty. Give at least one symbol.")
    seen = set()
    for symbol in symbols:
        if not isinstance(symbol, str) or not symbol:
            raise ExtractionError(
                f"The alphabet holds {symbol!r}, but a symbol is a non-empty str. Use str() on it."
            )
        if symbol in seen:
            raise ExtractionError(f"The alphabet holds {symbol!r} twice. Give each symbol once.")
        seen.add(symbol)
    # A set's order changes between processes, and the order decides the automaton.
    return tuple(map(str, sorted(symbols) if isinstance(alphabet, set | frozenset) else symbols))


def flatten(codes: Sequence[Code]) -> tuple[NDArray[np.uint32], Ints]:
    """Return all symbol indices end to end, and the N + 1 bounds of the N words in them."""
    bounds = np.zeros(len(codes) + 1, dtype=np.intp)
    np.cumsum(np.fromiter(map(len, codes), np.intp, len(codes)), out=bounds[1:])
    return np.frombuffer("".join(codes).encode("utf-32-le", "surrogatepass"), "<u4"), bounds


def random_codes(rng: np.random.Generator, num_symbols: int, lengths: Ints) -> list[Code]:
    """Return a word of uniform symbols for each length."""
    flat = rng.integers(num_symbols, size=int(lengths.sum()), dtype=np.uint32)
    return from_indices(flat, lengths)


def from_indices(flat: NDArray[np.integer], lengths: Ints) -> list[Code]:
    """Cut symbol indices into words of these lengths."""
    ends = np.cumsum(lengths).tolist()
    text = flat.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    return [text[start:end] for start, end in pairwise([0, *ends])]


def shortlex(codes: Iterable[Code]) -> list[Code]:
    """Sort by length, then by the alphabet's order."""
    return sorted(sorted(codes), key=len)


class Packed:
    """Words laid out by position, so that an automaton reads them all in one pass of numpy calls.

    The words are taken longest first: `order[i]` is the i-th, and `columns[t]` holds symbol t of
    those that have one. Very long words are walked one by one instead.
    """

    def __init__(self, codes: Sequence[Code]) -> None:
        self.codes = codes
        flat, bounds = flatten(codes)
        lengths = np.diff(bounds)
        self.order = np.argsort(-lengths, kind="stable")
        self._long = (flat, bounds) if lengths.max(initial=0) > _LONGEST_IN_COLUMNS else None
        if self._long:
            return
        starts = bounds[self.order]
        longer_than = len(codes) - np.cumsum(np.bincount(lengths))[:-1]
        self.columns: list[Ints] = [
            flat[starts[:count] + t].astype(np.intp) for t, count in enumerate(longer_than.tolist())
        ]

    def __len__(self) -> int:
        return len(self.order)

    def run(self, transitions: Ints) -> Ints:
        """Return the state in which each word ends from state 0, in the words' given order."""
        if self._long:
            from .compiling import end_states  # numba takes long to load

            return end_states(np.array(transitions, np.intp), *self._long)
        table, width = transitions.ravel(), transitions.shape[1]
        states = np.zeros(len(self), dtype=np.intp)
        for column in self.columns:
            live = states[: len(column)]
            live[:] = table[live * width + column]
        ends = np.empty_like(states)
        ends[self.order] = states
        return ends
