"""CSV and TSV: find the delimiter, the header and the two columns that matter."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from .._errors import AutomatonError, brief
from .entries import LABEL_NAMES, NOT_LABELS, WORD_NAMES, Entry, is_number, is_truth

_Row = tuple[int, list[str]]
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # rows
_ADD_HEADER = "Name the columns in a header: word,label."


def has_header(text: str) -> bool:
    return any(_full_header(_head(text, delimiter)) is not None for delimiter in _DELIMITERS)


def read_delimited(text: str, usual: str, separator: str | None) -> list[Entry]:
    """`usual` is the delimiter that the extension suggests, and wins ties."""
    if hint := re.match(r'"?sep=(.)"?[^\S\n]*\n', text):
        text, delimiter = text[hint.end() - 1 :], hint[1]
    else:
        delimiter = _delimiter(text, usual, separator)
    rows = list(_rows(text, delimiter))
    if not rows:
        return []
    if (place := _full_header(rows)) is None:
        place = _partial_header(rows)
    if place is None:
        return _without_header(rows)
    header = rows[place][1]
    word, label = _columns(rows[place])
    entries = []
    for line, cells in rows[place + 1 :]:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise AutomatonError(
                f"Line {line} has more cells than the header. Quote words holding {delimiter!r}."
            )
        if cells != header:  # files joined end to end repeat it
            cells += [""] * (len(header) - len(cells))
            entries.append(_entry(line, cells[word], None if label is None else cells[label]))
    return entries


def _rows(text: str, delimiter: str, strict: bool = True) -> Iterator[_Row]:
    """The rows that are not blank. A lone `""` is not blank: it is the empty word."""
    lines = text.split("\n")
    # The csv module's limit on a cell is process-wide; it is only ever raised here.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    padded = re.search(f'{re.escape(delimiter)} +"[^"\n]*"', text) is not None
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, strict=strict, skipinitialspace=padded
    )
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip() or (len(cells) == 1 and '"' in lines[line - 1]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise AutomatonError(
            f"Line {line} has a broken quotation ({error}). Close it, and double any quote inside."
        ) from None


def _head(text: str, delimiter: str) -> list[_Row]:
    return list(islice(_rows(text[:100_000], delimiter, strict=False), _HEADER_WITHIN))


def _delimiter(text: str, usual: str, separator: str | None) -> str:
    def score(delimiter: str) -> tuple[bool, bool]:
        rows = _head(text, delimiter)
        mostly_split = 2 * sum(len(cells) > 1 for _, cells in rows) > len(rows)
        # A one-name header shows a single column, whatever its words hold.
        bare = bool(rows) and len(rows[0][1]) == 1 and _names(rows[0][1])[0] in WORD_NAMES
        return _full_header(rows) is not None, mostly_split and not bare and delimiter != separator

    return max(usual + _DELIMITERS, key=score)


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().strip("#*:").strip().lower() for cell in cells]


def _full_header(rows: list[_Row]) -> int | None:
    for place, (_, cells) in enumerate(rows[:_HEADER_WITHIN]):
        names = set(_names(cells))
        if names.intersection(WORD_NAMES) and names.intersection(LABEL_NAMES):
            return place
    return None


def _partial_header(rows: list[_Row]) -> int | None:
    """A header with one known name: the first row, or the first below titles of a single cell."""
    for place, (_, cells) in enumerate(rows[:_HEADER_WITHIN]):
        names = [name for name in _names(cells) if name]
        if len(cells) > 1 and len(names) > 1:
            known = set(names) & {*WORD_NAMES, "label", "labels", "class"}
            return place if known and not any(map(is_truth, set(names) - {"y"})) else None
        if names and names[0] in (WORD_NAMES if place == 0 else ("word", "words")):
            # A title may itself read "Words".
            return place + (_partial_header(rows[place + 1 : place + 2]) == 0)
        if len(cells) > 1 and names and _names(cells)[0] == "" and names[0] not in WORD_NAMES:
            return None
    return None


def _columns(header: _Row) -> tuple[int, int | None]:
    line, names = header[0], _names(header[1])
    word, label = (
        next((names.index(name) for name in known if name in names), None)
        for known in (WORD_NAMES, LABEL_NAMES)
    )
    others = [
        i for i, name in enumerate(names) if i not in (word, label) and name not in NOT_LABELS
    ]
    twice = any(names.count(names[i]) > 1 for i in (word, label) if i is not None)
    if not twice and word is not None and (label is not None or len(others) <= 1):
        return word, others[0] if label is None and others else label
    if not twice and word is None and len(others) == 1:
        return others[0], label
    raise AutomatonError(
        f"The header on line {line}, {brief(header[1])}, leaves open which columns hold the words "
        "and the labels. Name one `word` and one `label`."
    )


def _without_header(rows: list[_Row]) -> list[Entry]:
    for line, cells in rows:
        if any(cell.strip() for cell in cells[2:]):
            raise AutomatonError(f"Line {line} has {len(cells)} cells and no header. {_ADD_HEADER}")
    labels = [cells[1].strip() if len(cells) > 1 else "" for _, cells in rows]
    if not any(labels):
        return [_entry(line, cells[0], None) for line, cells in rows]
    counts = Counter(label.lower() for label in labels[1:])
    coded = all(is_truth(label) or is_number(label) for label in counts)
    odd = labels[0].lower() not in counts and not is_truth(labels[0]) and labels[0][:1].isalpha()
    if odd and counts and (coded or min(counts.values()) > 2):
        raise AutomatonError(
            f"Line {rows[0][0]}, {brief(rows[0][1])}, may be a header or a word. {_ADD_HEADER}"
        )
    if (
        len(rows) > 2
        and all(is_truth(cells[0]) for _, cells in rows)
        and not all(map(is_truth, labels))
    ):
        raise AutomatonError(
            f"The first column looks like the labels, not the words. {_ADD_HEADER}"
        )
    return [
        _entry(line, cells[0], label) for (line, cells), label in zip(rows, labels, strict=True)
    ]


def _entry(line: int, word: str, label: str | None) -> Entry:
    if word.startswith('="') and word.endswith('"'):  # how spreadsheets are made to keep zeros
        word = word[2:-1]
    elif "E+" in word and re.fullmatch(r"[0-9]([.,][0-9]+)?E\+[0-9]{2,}", word.strip()):
        raise AutomatonError(
            f"Line {line} has the word {brief(word)}: a spreadsheet has rounded it as a number. "
            "Format the column as text, and export it again from the original."
        )
    return Entry(line, word, label)
