"""Split each word's text into symbols, and refuse text that holds more than a word."""

import ast
import json
import re
from unicodedata import normalize

from .._errors import AutomatonError, brief
from .._types import Word
from .entries import Entry, counts_up, is_code, is_number, is_truth

_EMPTY_WORDS = ("ε", "ϵ", "λ", '""')
# Lists as pandas saves them: `['not', 'good']`, `(1,)`, or NumPy's `[0 1]`.
_ESCAPE = r"""\\(?:[\\'"bfnrt]|x[0-9a-f]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"""
_ITEM = rf"""'(?:[^'\\\n]|{_ESCAPE})++'|"(?:[^"\\\n]|{_ESCAPE})++"|(?:0|-?[1-9][0-9]*+)(?![0-9-])"""
_ITEMS = rf"\s*+(?:(?:{_ITEM})\s*+,?+\s*+)*+"
_LIST = re.compile(rf"\[{_ITEMS}\]|\(\)|\((?=.*,){_ITEMS}\)")
# What a spreadsheet or a data frame leaves of a word that it took for something else.
_DAMAGED = re.compile(
    r"-?[0-9](?:[.,][0-9]+)?[Ee]\+[0-9]{2,}|#(?:[A-ZÀ-Ý¿¡]{3,}[!?]|DIV/0!|N/A)|Err:5[0-9]{2}"
    r"|-?(?:0|[1-9][0-9]*)[.,]0+|(?P<name>nan|NaN|NA|<NA>|NULL|None|inf|TRUE|FALSE|#{5,}"
    r"|[0-9]{1,2}[-. ]+[A-Z][a-z]{2}(?:-[0-9]{2,4})?|[A-Z][a-z]{2}-[0-9]{2}"
    r"|(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}[/.][0-9]{1,2}[/.][0-9]{4})(?:[ T][0-9:]{4,8})?)"
)


class Spelling:
    """The alphabet and the separator, either of which may be unknown."""

    def __init__(self, alphabet: Word | None, separator: str | None) -> None:
        self.alphabet, self.separator = alphabet, separator
        self._known = None if alphabet is None else frozenset(alphabet)
        self._sizes = sorted({len(symbol) for symbol in alphabet or ()})
        self._spaces = re.compile(rf"[^\S{re.escape(''.join(alphabet or ()))}]")  # not symbols
        # macOS may store é as e and an accent; a decomposed alphabet says to keep that.
        self._compose = all(normalize("NFC", "e" + s) == "e" + s for s in alphabet or ())

    def has(self, mark: str) -> bool:
        return any(mark in symbol for symbol in self.alphabet or ())

    def spells(self, text: str) -> bool:
        """Whether there is an alphabet, and the text is a word over it."""
        if self._known is None:
            return False
        items = list_items(text)
        listed = items is not None and self._known.issuperset(items)
        return listed or text.strip() in _EMPTY_WORDS or self._spells_plainly(text)

    def spelled(self, cells: list[str]) -> bool:
        """Whether the alphabet shows most of the cells to be words."""
        filled = [cell for cell in cells if cell.strip()]
        return 2 * sum(map(self.spells, filled)) > len(filled)

    def symbols_in(self, cells: list[str]) -> set[str]:
        """The cells' tokens or characters, without a look at the alphabet."""
        if self.separator or max(self._sizes, default=1) > 1:
            mark = (self.separator or "").strip() or None
            return {part.strip() for cell in cells for part in cell.split(mark)}
        return set("".join(cells)) - {" "}

    def is_foreign(self, cells: list[str]) -> bool:
        """Whether the first cell has a symbol that the alphabet lacks, or else that the rest do."""
        if self._known is not None or cells[0] in _EMPTY_WORDS:
            return self._known is not None and not self.spells(cells[0])
        return not self.symbols_in(cells[:1]) <= self.symbols_in(cells[1:])

    def is_like(self, cells: list[str]) -> bool:
        """Whether the first cell is a word like the rest, which takes few symbols to show."""
        return bool(self.alphabet or len(self.symbols_in(cells)) < 5) and not self.is_foreign(cells)

    def is_name(self, cell: str) -> bool:
        """Whether the cell could name a column, and is not just a word with a slip in it."""
        parts, text = self.symbols_in([cell]), cell.strip()
        empty = text in _EMPTY_WORDS or text.lower() in ("e", "eps", "epsilon", "lambda", "empty")
        named = any(map(str.isalpha, cell)) and list_items(cell) is None and not is_number(cell)
        return named and not empty and 2 * sum(map(self.spells, parts)) < len(parts)

    def words(self, entries: list[Entry]) -> list[Word]:
        alphabet, known, separator = self.alphabet, self._known, self.separator
        texts = {entry.word.strip() for entry in entries if isinstance(entry.word, str)}
        # Brackets are symbols after all where the separator or the alphabet says so.
        bracketed = (text for text in texts if text.endswith(("]", ")", "}")))
        if separator != "" and not all(map(self._spells_plainly, bracketed)):
            entries = _read_lists(entries)
        # So is a sign for the empty word, if the alphabet or another word has it.
        used = set("".join(texts.difference(_EMPTY_WORDS) if alphabet is None else alphabet))
        empty = {sign for sign in _EMPTY_WORDS if sign[0] not in used}
        if separator is None and known is None:
            separator = _plain_separator(entries, empty)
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
                    * (not words)
                )
            words.append(word)
        return words

    def refuse_damaged(self, entries: list[Entry]) -> None:
        """`nan` and the like are damage only among words of a few other characters."""
        texts = {str(entry.word).strip() for entry in entries} - {""}
        suspects = {text: match for text in texts if (match := _DAMAGED.fullmatch(text))}
        usual = set("".join(sound := texts - suspects.keys()))
        few = self.alphabet or (len(sound) > 1 and len(usual) <= 12 and not self.separator)
        for line, word, _ in entries if suspects else ():
            match = suspects.get(text := str(word).strip())
            foreign = not self.spells(text) and (self.alphabet or not usual.issuperset(text))
            if match and foreign and (few or not (match["name"] or self.separator in (",", "."))):
                raise AutomatonError(
                    f"Line {line} has the word {brief(text)}, which seems damaged on saving: a "
                    "spreadsheet has rounded or replaced it. Export the column as text (dtype=str "
                    "in pandas). If it is a real word, give an alphabet that holds it."
                )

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
            return tuple(text if self._known.issuperset(text) else self._spaces.sub("", text))
        return _segment(line, text, self._known, self._sizes)


def refuse_glued(entries: list[Entry], words: list[Word], alphabet: Word | None) -> None:
    """Refuse a bare list whose words all begin or end with what may be an id or a label."""
    parts = [entry.word.split() if isinstance(entry.word, str) else [] for entry in entries]
    # In `0110 1` a space sets off one digit, though it parts no other symbols.
    uneven = any(1 < len(p) < len(word) for p, word in zip(parts, words, strict=True))
    tokens = not alphabet and any(e.word != "".join(w) for e, w in zip(entries, words, strict=True))
    for place, rest in ((0, slice(1, None)), (-1, slice(-1))) if all(words) else ():
        ends, inner = [word[place] for word in words], {s for word in words for s in word[rest]}
        apart = len(words) > 2 and len(set(ends)) > 1 and inner.isdisjoint(ends)
        codes = apart and (all(map(is_number, ends)) or all(map(is_truth, ends)))
        signs = not alphabet and set(ends) in ({"+", "-"}, {"0", "1"})
        spaced = uneven and all(p and is_code(p[place]) and len(p[place]) == 1 for p in parts)
        if spaced or (inner and (tokens or signs) and (codes or counts_up(ends))):
            raise AutomatonError(
                f"The {'last' if place else 'first'} symbol of each line, as {brief(ends[0])} on "
                f"line {entries[0].line}, may belong to the word or be its label or id. If it "
                "belongs, say label_column=False (--label-column none). If not, put a tab there."
            )


def _plain_separator(entries: list[Entry], empty: set[str]) -> str | None:
    """With no alphabet or separator, symbols are characters, perhaps with spaces between."""
    texts = [(line, word.strip()) for line, word, _ in entries if isinstance(word, str)]
    long = [text for _, text in texts if len(text) > 1 and text not in empty]
    spaced = all(len(part) == 1 for text in long for part in text.split())
    # Other punctuation separates only if it stands inside most words.
    inside = (m for m in "-_./>=" if 2 * sum(m in text[1:-1] for text in long) > len(long))
    marks = re.compile(f"[,;|:{re.escape(''.join(inside))}]" + r"|\s" * (not spaced))
    for line, text in texts:
        if found := marks.search(text, 1, len(text) - 1):
            raise AutomatonError(
                f"Line {line}, {brief(text)}, holds {found[0]!r}, which may be a symbol or stand "
                f"between symbols. Give the alphabet, or the separator: {found[0]!r} for tokens, "
                "or '' for characters with any spaces. If the line is a title, remove it."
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


def list_items(text: str) -> Word | None:
    """The symbols of a list of strings or integers; None for any other text."""
    if not _LIST.fullmatch(text.strip()):
        return None
    return tuple(map(_symbol, re.findall(_ITEM, text)))


def _read_lists(entries: list[Entry]) -> list[Entry]:
    """The entries with their lists read, if that is how they are written."""
    texts = {entry.word for entry in entries if isinstance(entry.word, str) and entry.word.strip()}
    lists = {text: items for text in texts if (items := list_items(text)) is not None}
    # `[]` and `()` alone, or `[1]` among other words, belong to a language of brackets.
    plain = any(re.search("['\", ]", text.strip()) for text in lists)
    if not any(lists.values()) or (len(lists) < len(texts) and not plain):
        return entries
    if broken := [entry for entry in entries if entry.word in texts and entry.word not in lists]:
        raise AutomatonError(
            f"Some words are lists, but line {broken[0].line} is no whole list such as ['a', 'b']. "
            "If brackets are symbols here, put them in the alphabet."
        )
    return [entry._replace(word=lists.get(str(entry.word), entry.word)) for entry in entries]


def _symbol(item: str) -> str:
    if "\\" not in item:
        return item[1:-1] if item[0] in "'\"" else item
    # JSON writes a character past U+FFFF as two escapes, which it alone joins again.
    return str(json.loads(json.dumps(ast.literal_eval(item))))
