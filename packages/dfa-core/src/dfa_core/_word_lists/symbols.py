"""Split each word's text into symbols."""

from unicodedata import normalize

from .._errors import AutomatonError, brief
from .._types import Word
from .entries import EMPTY_WORDS, Entry
from .list_cells import list_items, read_lists


class Spelling:
    """The alphabet and the separator, either of which may be unknown."""

    def __init__(self, alphabet: Word | None, separator: str | None) -> None:
        self.alphabet, self.separator = alphabet, separator
        self._known = None if alphabet is None else frozenset(alphabet)
        self._sizes = sorted({len(symbol) for symbol in alphabet or ()})
        # macOS may store é as e and an accent; a decomposed alphabet says to keep that.
        self._compose = all(normalize("NFC", "e" + s) == "e" + s for s in alphabet or ())

    def spells(self, text: str) -> bool:
        """Whether there is an alphabet, and the text is a word over it."""
        if self._known is None:
            return False
        items = list_items(text)
        listed = items is not None and self._known.issuperset(items)
        return listed or text.strip() in EMPTY_WORDS or self._spells_plainly(text)

    def words(self, entries: list[Entry]) -> list[Word]:
        alphabet, known, separator = self.alphabet, self._known, self.separator
        texts = {entry.word.strip() for entry in entries if isinstance(entry.word, str)}
        # Brackets are symbols after all where the separator or the alphabet says so.
        bracketed = (text for text in texts if text.endswith(("]", ")", "}")))
        if separator != "" and not all(map(self._spells_plainly, bracketed)):
            entries = read_lists(entries)
        # So is a sign for the empty word, if the alphabet or another word has it.
        used = set("".join(texts.difference(EMPTY_WORDS) if alphabet is None else alphabet))
        empty = {sign for sign in EMPTY_WORDS if sign[0] not in used}
        if separator is None and known is None:
            separator = _guess_separator(entries)
        words: list[Word] = []
        for line, word, _ in entries:
            if isinstance(word, str):
                word = () if word.strip() in empty else self._symbols(line, word, separator)
            if known is not None and not known.issuperset(word):
                symbol = next(symbol for symbol in word if symbol not in known)
                raise AutomatonError(
                    f"Line {line} holds {brief(symbol)}, which is not in the alphabet "
                    f"{brief(alphabet)}. Correct the word, the alphabet or the separator."
                    + " If the line is a header, say header=True (--header)."
                    * (line == 1)
                )
            words.append(word)
        return words

    def _spells_plainly(self, text: str) -> bool:
        try:
            known = self._known
            return known is not None and known.issuperset(self._symbols(0, text, self.separator))
        except AutomatonError:  # an empty symbol, or else several readings
            return self.separator is None

    def _symbols(self, line: int, text: str, separator: str | None) -> Word:
        text = normalize("NFC", text) if self._compose else text
        if separator is not None:
            return _split(line, text, separator, self._known)
        if self._known is None:
            return tuple(text.strip())
        if self._sizes == [1]:
            return _characters(text, self._known)
        return _segment(line, text, self._known, self._sizes)


def _guess_separator(entries: list[Entry]) -> str | None:
    """A space where words read `0 1 1`; None where they hold no spaces."""
    split = [(line, word.split()) for line, word, _ in entries if isinstance(word, str)]
    spaced = next(((line, parts) for line, parts in split if len(parts) > 1), None)
    if spaced and any(len(part) > 1 for _, parts in split for part in parts):
        raise AutomatonError(
            f"Line {spaced[0]}, {brief(' '.join(spaced[1]))}, holds a space, which may be a symbol "
            "or stand between symbols. Give the alphabet, or the separator: ' ' for whole words, "
            "'' for characters. If the line is a title, remove it."
        )
    return " " if spaced else None


def _split(line: int, text: str, separator: str, known: frozenset[str] | None) -> Word:
    if not separator:
        return tuple(text)
    if separator == " " or not text.strip():
        return tuple(text.split())
    symbols = tuple(s if known and s in known else s.strip() for s in text.split(separator))
    if "" in symbols:
        raise AutomatonError(f"Line {line} has an empty symbol: remove a stray {separator!r}.")
    return symbols


def _characters(text: str, known: frozenset[str]) -> Word:
    return (
        tuple(text)
        if known.issuperset(text)
        else tuple(c for c in text if c in known or not c.isspace())
    )


def _segment(line: int, text: str, known: frozenset[str], sizes: list[int]) -> Word:
    """The one way to read the text as symbols of the alphabet, with or without spaces between."""
    parts = tuple(text.split())
    if known.issuperset(parts) and " " not in known:
        return parts
    # ways[i] counts the readings of text[:i], up to two; last[i] is where one of them came from.
    ways, last = [1] + [0] * len(text), [0] * (len(text) + 1)
    for start, character in enumerate(text):
        if ways[start]:
            ends = [
                start + n
                for n in sizes
                if start + n <= len(text) and text[start : start + n] in known
            ]
            for end in ends or [start + 1] * character.isspace():
                ways[end], last[end] = min(ways[end] + ways[start], 2), start
    if not ways[-1]:
        return parts  # the caller names the part that is no symbol
    if ways[-1] > 1:
        raise AutomatonError(
            f"Line {line}, {brief(text)}, splits into symbols in more than one way. Put a "
            "separator between the symbols, and name it."
        )
    pieces, end = [], len(text)
    while end:
        pieces.append(text[last[end] : end])
        end = last[end]
    return tuple(piece for piece in reversed(pieces) if piece in known)
