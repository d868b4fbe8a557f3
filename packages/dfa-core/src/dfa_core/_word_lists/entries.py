"""A word list's rows as text, and what their labels mean."""

import re
from collections import Counter
from typing import NamedTuple

from .._errors import AutomatonError, brief
from .._files.listing import typed_outputs
from .._types import Label, Word

# These names settle what a column is. Any other header is known by how it differs from its column.
WORD_NAMES = ("word", "words", "string", "sequence", "text", "input", "sentence", "trace")
LABEL_NAMES = ("label", "labels", "class", "accepted", "accepts", "accept", "output", "target")
NOT_LABELS = ("", "id", "index", "no", "n", "row", "length", "count", "split", "comment", "notes")
EMPTY_WORDS = ("ε", "ϵ", "λ", '""')
_TRUTH = dict.fromkeys(["1", "true", "yes", "y", "t", "accept", "accepted"], True)
_TRUTH |= dict.fromkeys(["0", "false", "no", "n", "f", "reject", "rejected"], False)
_MISSING = r"(?i)|nan|-?inf|#?n/a|#[a-z/0]+[!?]"
_TOTALS = ("total", "totals", "grand total", "sum")


Lines = list[tuple[int, str]]  # each with its number


class Entry(NamedTuple):
    line: int
    word: str | Word  # a tuple where the format itself separates the symbols
    label: str | None


def is_truth(text: str) -> bool:
    return plain_number(text).lower() in _TRUTH


def is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?", text.strip()) is not None


def typed_labels(entries: list[Entry]) -> list[Label] | None:
    """Booleans if all the labels are truth values, else integers if all are, else strings."""
    if all(entry.label is None for entry in entries):
        return None
    counts = Counter(entry.label or "" for entry in entries)
    _refuse_strays(entries, counts)
    written = [label for label, _ in counts.most_common()]
    texts = list(map(plain_number, written))
    if all(map(is_truth, texts)):
        values: list[Label] = [_TRUTH[text.lower()] for text in texts]
    elif set(texts) <= {"+", "-"}:
        values = [text == "+" for text in texts]
    else:
        # `Spam` and `spam` are one class, under its commonest spelling; `A` and `a` stay two.
        spellings: dict[str, str] = {}
        texts = [spellings.setdefault(t.casefold(), t) if len(t) > 1 else t for t in texts]
        values = list(typed_outputs(texts))
    meaning = dict(zip(written, values, strict=True))
    return [meaning[entry.label or ""] for entry in entries]


def plain_number(text: str) -> str:
    """A whole number as digits, however a spreadsheet or pandas wrote it; `01` stays as it is."""
    text = text.strip()
    if is_number(text) and not re.fullmatch("-?[0-9]+", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text


def _refuse_strays(entries: list[Entry], counts: Counter[str]) -> None:
    """One bad cell would otherwise become a class, and turn every other label into text."""
    missing = {label for label in counts if re.fullmatch(_MISSING, label.strip())}
    others = [label for label in counts if not is_number(label) and not is_truth(label)]
    # In a short list, a lone `maybe` beside `yes` and `no` is as likely a class as a slip.
    coded = len(entries) >= 20 or sum(map(is_number, counts)) > 1
    stray = others[0] if coded and len(others) == 1 and counts[others[0]] == 1 else None
    for line, _, label in entries:
        if (label or "") in missing:
            raise AutomatonError(f"Line {line} has no label. Give it one, or remove it.")
        if label == stray:
            raise AutomatonError(
                f"Line {line} has the label {brief(label)}, but every other is a number or a truth "
                "value. Correct it, or give all the classes names."
            )
    line, word, label = entries[-1]
    if (
        str(word).strip(" :").lower() in _TOTALS
        and counts[str(label)] == 1
        and is_number(str(label))
    ):
        raise AutomatonError(f"Line {line} looks like a row of totals, not a word. Remove it.")
