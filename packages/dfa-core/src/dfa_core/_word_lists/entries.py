"""What the caller says about a word list, its rows as text, and what their labels mean."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple
from unicodedata import normalize

from .._errors import AutomatonError, brief
from .._files.listing import typed_outputs
from .._types import Label, Word

WORD_NAMES = ("word", "words", "string", "sequence", "text", "input", "sentence", "trace")
LABEL_NAMES = ("label", "labels", "class", "accepted", "accepts", "accept", "output", "target")
OTHER_NAMES: tuple[str, ...] = ("id", "index", "no", "n", "row", "length", "count", "split", "fold")
OTHER_NAMES += ("comment", "comments", "note", "notes", "remark", "remarks")
SAY_COLUMNS = (
    "Give word_column and label_column (--word-column and --label-column), each as a name or a "
    "number from 1; label_column=False (--label-column none) reads no labels."
)
SAMPLE = 500  # the rows that show what a column holds
_TRUTH = dict.fromkeys(["1", "true", "yes", "y", "t", "accept", "accepted", "+"], True)
_TRUTH |= dict.fromkeys(["0", "false", "no", "n", "f", "reject", "rejected", "-"], False)
_MISSING = r"(?i)|nan|-?inf|#?n/a|#[a-z/0]+[!?]"

Lines = list[tuple[int, str]]  # each with its number
Row = tuple[int, list[str]]  # the line's number, and its cells


class Entry(NamedTuple):
    line: int
    word: str | Word  # a tuple where the format itself separates the symbols
    label: str | None = None


@dataclass(frozen=True)
class Layout:
    """None leaves a choice to the reader."""

    word: str | int | None
    label: str | int | Literal[False] | None
    header: bool | None

    def __post_init__(self) -> None:
        if not isinstance(self.header, bool | None):
            raise AutomatonError(f"header must be True, False or None, not {brief(self.header)}.")
        for column in self.columns:
            if not isinstance(column, str) and (type(column) is not int or column < 1):
                raise AutomatonError(f"{brief(column)} is no column. {SAY_COLUMNS}")

    @property
    def columns(self) -> list[str | int]:
        """The columns that were given."""
        given = self.word, None if self.label is False else self.label
        return [column for column in given if column is not None]

    def named_row(self, rows: list[Row]) -> int | None:
        """The first row with the names that were given, or with usual names for both columns."""
        given = {plain_name(column) for column in self.columns if isinstance(column, str)}
        for place, (_, cells) in enumerate(rows[:30]):
            names = set(map(plain_name, cells))
            if names >= given if given else names & {*WORD_NAMES} and names & {*LABEL_NAMES}:
                return place
        return None

    def places(self, header: Row, width: int) -> tuple[int | None, int | None]:
        """The columns of words and labels, where an argument or a usual name settles them."""
        word = _place(self.word, header, width, WORD_NAMES, self.label)
        return word, _place(self.label, header, width, LABEL_NAMES, self.word)


def _place(
    choice: str | int | None, header: Row, width: int, usual: tuple[str, ...], other: object
) -> int | None:
    if isinstance(choice, int):
        if choice > width:
            raise AutomatonError(f"There is no column {choice}: line {header[0]} has {width}.")
        return choice - 1 if choice else None
    names = {i: plain_name(c) for i, c in enumerate(header[1]) if other not in (i + 1, c.strip())}
    exact = [i for i in names if header[1][i].strip() == choice]
    places = exact or [i for i in names if names[i] == plain_name(choice or usual[0])]
    places = places or [i for i in names if not choice and names[i] in usual]
    if len(places) > 1 or (choice and not places):
        name = brief(choice) if choice else f"like {usual[1]}"
        raise AutomatonError(
            f"{len(places) or 'No'} columns are named {name} on line {header[0]}, "
            f"{brief(header[1])}. {SAY_COLUMNS}"
        )
    return places[0] if places else None


def column(rows: list[Row], place: int) -> list[str]:
    return [cells[place] if place < len(cells) else "" for _, cells in rows]


def plain_name(cell: str) -> str:
    return cell.strip().strip("#*:").strip().lower()


def is_truth(text: str) -> bool:
    return plain_number(text).lower() in _TRUTH


def is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?", text.strip()) is not None


def is_code(text: str) -> bool:
    return is_number(text) or is_truth(text)


def counts_up(cells: list[str]) -> bool:
    """Whether the cells number three or more rows, as 1, 2, 3 or w0, w1, w2 do."""
    first = re.fullmatch(r"(\D*)([01])(\D?)", cells[0].strip()) if len(cells) > 2 else None
    return first is not None and all(
        cell.strip() == f"{first[1]}{n}{first[3]}" for n, cell in enumerate(cells, int(first[2]))
    )


def are_classes(labels: list[str], words: list[str]) -> bool:
    """Whether a column that nothing names is plainly no count, length, id, score or remark."""
    texts = [plain_number(label) for label in labels if label.strip()]
    values = set(texts)
    if all(map(is_truth, values)):
        return True
    if len(values) < 2 or 5 * len(values) > 4 * len(texts):
        return False
    if not all(map(is_number, values)):
        return True
    lengths = [str(len(word.split() if " " in word.strip() else word.strip())) for word in words]
    # Classes are numbered from 0 or -1, whereas counts start at 1.
    small = all(re.fullmatch("-1|[0-9]{1,2}", value) for value in values)
    return small and bool(values & {"0", "-1"}) and texts != lengths


def plain_number(text: str) -> str:
    """A whole number as digits, however a spreadsheet or pandas wrote it; `01` stays as it is."""
    text = text.strip()
    if is_number(text) and not re.fullmatch("-?[0-9]+", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text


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
    else:
        # `Spam` and `spam.` are one class, under its commonest spelling; `A` and `a` stay two.
        spellings: dict[str, str] = {}
        keys = (re.sub(r"\b\.$", "", normalize("NFKC", text).casefold()) for text in texts)
        texts = [
            spellings.setdefault(k if t[1:] else t, t) for k, t in zip(keys, texts, strict=True)
        ]
        values = list(typed_outputs(texts))
    meaning = dict(zip(written, values, strict=True))
    return [meaning[entry.label or ""] for entry in entries]


def _refuse_strays(entries: list[Entry], counts: Counter[str]) -> None:
    """One bad cell would otherwise become a class, and turn every other label into text."""
    missing = {label for label in counts if re.fullmatch(_MISSING, label.strip())}
    if "+" not in "".join(counts) and any(map(is_number, counts)):  # a dash for "none"
        missing |= {label for label in counts if label.strip() == "-"}
    others = [label for label in counts if not is_code(label)]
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
    total = re.fullmatch(r"(?i) *(?:(?:grand )?totals?|sum)[ :]*", str(word))
    if total and counts[str(label)] == 1 and is_number(str(label)):
        raise AutomatonError(f"Line {line} looks like a row of totals, not a word. Remove it.")
