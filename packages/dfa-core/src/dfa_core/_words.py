"""Alphabets, and batches of words as integer arrays."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from ._errors import AutomatonError, brief
from ._types import Ints, Word, WordLike


def check_alphabet(symbols: Iterable[str]) -> Word:
    """The symbols as a tuple; a set is sorted, since its order changes from run to run."""
    if not isinstance(symbols, Iterable):
        raise AutomatonError(f"An alphabet is a sequence of strings, not {brief(symbols)}.")
    alphabet = tuple(symbols)
    for symbol in alphabet:
        if not isinstance(symbol, str) or not symbol:
            raise AutomatonError(
                f"The alphabet holds {brief(symbol)}, but a symbol must be a non-empty string."
            )
    if len(set(alphabet)) < len(alphabet):
        twice = Counter(alphabet).most_common(1)[0][0]
        raise AutomatonError(f"The alphabet holds {brief(twice)} twice. List each symbol once.")
    return tuple(map(str, sorted(alphabet) if isinstance(symbols, set | frozenset) else alphabet))


def merge_alphabets(first: Word, second: Word) -> Word:
    return tuple(dict.fromkeys(first + second))


def sorted_columns(alphabet: Word) -> list[int]:
    return sorted(range(len(alphabet)), key=alphabet.__getitem__)


def word_list(words: Iterable[WordLike]) -> Sequence[WordLike]:
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise AutomatonError(f"Expected a list of words, not {brief(words)}. Put it in a list.")
    return words if isinstance(words, list | tuple) else list(words)


def symbols_in(words: Sequence[WordLike]) -> set[str]:
    try:
        return set(chain.from_iterable(words))
    except TypeError:
        raise AutomatonError(f"A word is a sequence of strings, but got {brief(words)}.") from None


def encode(word: WordLike, columns: dict[str, int]) -> list[int]:
    try:
        return [columns[symbol] for symbol in word]
    except KeyError as error:
        (symbol,) = error.args
        if not isinstance(symbol, str):
            advice = "Symbols are strings."
        elif isinstance(word, str) and any(len(known) > 1 for known in columns):
            advice = "A str is read one character at a time: pass a tuple of symbols."
        else:
            advice = "Correct the word, or widen the alphabet with with_alphabet."
        raise AutomatonError(
            f"The word {brief(word)} holds {brief(symbol)}, which is not in the alphabet "
            f"{brief(tuple(columns))}. {advice}"
        ) from None
    except TypeError:
        raise AutomatonError(f"A word is a sequence of strings, not {brief(word)}.") from None


def encode_batch(batch: Sequence[WordLike], columns: dict[str, int]) -> tuple[Ints, Ints]:
    """All the words' symbol numbers end to end, and each word's length."""
    try:
        lengths = np.fromiter(map(len, batch), np.int64, len(batch))
        total = int(lengths.sum())
        symbols = _encode_characters(batch, total, columns)
        if symbols is None:
            numbers = map(columns.__getitem__, chain.from_iterable(batch))
            symbols = np.fromiter(numbers, np.int32, total)
    except (KeyError, TypeError):
        for word in batch:
            encode(word, columns)
        raise AutomatonError("Each word must be a str, a tuple or a list.") from None
    return symbols, lengths


def _encode_characters(
    words: Sequence[WordLike], total: int, columns: dict[str, int]
) -> Ints | None:
    """Encode one-character symbols with no Python call per symbol; None where that cannot be."""
    if not total or "\0" in columns or any(len(symbol) > 1 for symbol in columns):
        return None
    try:
        text, stride = "".join(words), 1  # type: ignore[arg-type]
    except TypeError:
        # If the NULs all land on odd places, every symbol was exactly one character.
        text, stride = "\0".join(map("\0".join, filter(len, words))), 2
    if len(text) != stride * (total - 1) + 1:
        return None
    if text.isascii() and len(columns) < 128:
        lookup = bytes(columns.get(chr(byte), 255) for byte in range(256))
        symbols: Ints = np.frombuffer(text.encode()[::stride].translate(lookup), np.int8)
    else:
        points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")[::stride]
        known = list(map(ord, columns))
        numbers = np.full(max(known, default=0) + 2, -1, np.int32)
        numbers[known] = list(columns.values())
        symbols = numbers.take(points, mode="clip")
    return symbols if symbols.min() >= 0 else None


def decode(symbols: Iterable[int], alphabet: Word) -> Word:
    return tuple(map(alphabet.__getitem__, symbols))


def decode_rows(rows: Ints, alphabet: Word) -> list[Word]:
    return list(map(tuple, np.array(alphabet, object)[rows].tolist()))
