"""Words to token ids without a tokenizer: by a table of symbols, or by the user's function."""

from collections.abc import Callable, Mapping, Sequence
from operator import index
from typing import Protocol

from .._base.errors import ExtractionError
from .._base.protocols import Word

Words = Sequence[Sequence[str]]
EncodeWord = Callable[[Word], Sequence[int]]


class Encoding(Protocol):
    """The model's input for each word."""

    def __call__(self, words: Words) -> list[list[int]]:
        """The token ids of each word, special tokens included."""

    def measure(self, alphabet: Sequence[str]) -> tuple[int, int]:
        """Check the symbols. With the result (a, b), n symbols take at most a + b * n tokens."""

    def describe(self, word: Sequence[str]) -> str:
        """The word's tokens, for a person to read."""

    def sample(self) -> list[int]:
        """Some input that the model can take, even before any symbol is known."""

    def identity(self) -> object:
        """What decides the tokens, as JSON values for a fingerprint. Use does not change it."""


def probe_words(alphabet: Sequence[str], longest: int | None) -> list[Word]:
    """A few non-empty words of different lengths, for checking an adapter's wiring."""
    lengths = [min(n, longest or n) for n in (1, 2, 3, 6)]
    return [
        tuple(alphabet[(first + i * i // 2) % len(alphabet)] for i in range(length))
        for length in lengths
        for first in range(2)
    ]


def refuse_collisions(tokens: Mapping[str, Sequence[int]], what: str = "symbols") -> None:
    """Raise ExtractionError if two symbols have the same tokens."""
    owners: dict[tuple[int, ...], str] = {}
    for symbol, ids in tokens.items():
        owner = owners.setdefault(tuple(ids), symbol)
        if owner != symbol:
            raise ExtractionError(
                f"The {what} {owner!r} and {symbol!r} encode to identical tokens, {list(ids)}, "
                "so the model cannot tell them apart. Keep one of them."
            )


class TableEncoding:
    """One token per symbol: its place in a list, or its value in a mapping."""

    def __init__(self, vocabulary: Sequence[str] | Mapping[str, int]) -> None:
        if isinstance(vocabulary, Mapping):
            self._ids = dict(vocabulary)
        elif isinstance(vocabulary, Sequence):
            self._ids = {symbol: i for i, symbol in enumerate(vocabulary)}
        else:
            raise ExtractionError(
                "The encoding must list the symbols in the order of their token ids, or map "
                f"each to its id; {type(vocabulary).__name__} does neither."
            )
        if len(self._ids) != len(vocabulary):
            raise ExtractionError(f"The encoding {vocabulary!r} lists a symbol twice.")
        for symbol, token in self._ids.items():
            if not isinstance(symbol, str) or not hasattr(token, "__index__"):
                raise ExtractionError(
                    f"The encoding maps {symbol!r} to {token!r}. Symbols must be strings, and "
                    "token ids integers."
                )

    def __call__(self, words: Words) -> list[list[int]]:
        try:
            return [list(map(self._ids.__getitem__, word)) for word in words]
        except KeyError as error:
            raise ExtractionError(
                f"The symbol {error.args[0]!r} is not in the adapter's encoding, which starts "
                f"with {list(self._ids)[:12]}. Add it there, or leave it out of the alphabet."
            ) from None

    def measure(self, alphabet: Sequence[str]) -> tuple[int, int]:
        refuse_collisions(dict(zip(alphabet, self([(s,) for s in alphabet]), strict=True)))
        return 0, 1

    def describe(self, word: Sequence[str]) -> str:
        return f"token ids {self([word])[0]}"

    def sample(self) -> list[int]:
        return list(self._ids.values())[:1]

    def identity(self) -> object:
        return sorted((symbol, index(token)) for symbol, token in self._ids.items())


class FunctionEncoding:
    """Whatever the user's function makes of a whole word."""

    def __init__(self, encode: EncodeWord) -> None:
        if not callable(encode):
            raise ExtractionError(
                f"encode must be a function from a word to its token ids, not {encode!r:.80}."
            )
        self._encode = encode
        self._sample = [0]

    def __call__(self, words: Words) -> list[list[int]]:
        return [self._row(tuple(word)) for word in words]

    def measure(self, alphabet: Sequence[str]) -> tuple[int, int]:
        single = {symbol: self._row((symbol,)) for symbol in alphabet}
        double = {symbol: self._row((symbol, symbol)) for symbol in alphabet}
        for symbol in alphabet:
            if single[symbol] == double[symbol]:
                raise ExtractionError(
                    f"The symbol {symbol!r} encodes to no tokens, so the model never sees it. "
                    "Mend the encoding, or leave the symbol out."
                )
        refuse_collisions(single)
        self._sample = single[alphabet[0]]
        each = max(1, *(len(double[s]) - len(single[s]) for s in alphabet))
        return max(map(len, single.values())) - each, each

    def describe(self, word: Sequence[str]) -> str:
        return f"token ids {self._row(tuple(word))}"

    def sample(self) -> list[int]:
        return self._sample

    def identity(self) -> object:
        """Nothing identifies a function across processes, so a cache's probes must tell."""
        return None

    def _row(self, word: Word) -> list[int]:
        try:
            return list(map(index, self._encode(word)))
        except Exception as error:
            raise ExtractionError(
                f"The encoding failed on the word {word}: {error!r}. It must turn any word into "
                "a flat list of integer token ids."
            ) from error
