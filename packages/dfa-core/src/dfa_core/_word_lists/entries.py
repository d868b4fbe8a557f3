"""A word list's rows as text, and what their labels mean."""

import re
from collections import Counter
from typing import NamedTuple

from .._errors import AutomatonError
from .._files.listing import typed_outputs
from .._types import Label, Word

WORD_NAMES = ("word", "words", "string", "sequence", "text", "input", "sentence", "trace")
LABEL_NAMES = ("label", "labels", "class", "accepted", "accepts", "accept", "output", "target")
NOT_LABELS = ("", "id", "index", "no", "n", "row", "length", "count", "split", "comment", "notes")
TRUTH = dict.fromkeys(["1", "true", "yes", "y", "t", "+", "accept", "accepted"], True)
TRUTH |= dict.fromkeys(["0", "false", "no", "n", "f", "-", "reject", "rejected"], False)


class Entry(NamedTuple):
    line: int
    word: str | Word  # a tuple where the format itself separates the symbols
    label: str | None


def plain_label(text: str) -> str:
    """Without padding, or the `.0` that a spreadsheet or pandas adds to a whole number."""
    return re.sub(r"^(-?[0-9]+)[.,]0+$", r"\1", text.strip())


def is_truth(text: str) -> bool:
    return plain_label(text).lower() in TRUTH


def typed_labels(entries: list[Entry]) -> list[Label] | None:
    """Booleans if all the labels are truth values, else integers if all are, else strings."""
    if all(entry.label is None for entry in entries):
        return None
    for entry in entries:
        if entry.label is None or not entry.label.strip():
            raise AutomatonError(f"Line {entry.line} has no label. Give it one, or remove it.")
    counts = Counter(str(entry.label) for entry in entries)
    texts = [plain_label(label) for label, _ in counts.most_common()]
    if all(map(is_truth, texts)):
        values: list[Label] = [TRUTH[text.lower()] for text in texts]
    else:
        # `Spam` and `spam` are one class, under its commonest spelling; `A` and `a` stay two.
        spellings: dict[str, str] = {}
        texts = [spellings.setdefault(t.casefold(), t) if len(t) > 1 else t for t in texts]
        values = list(typed_outputs(texts))
    meaning = dict(zip((label for label, _ in counts.most_common()), values, strict=True))
    return [meaning[str(entry.label)] for entry in entries]
