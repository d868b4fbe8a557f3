"""Tables and bare lists: cut the text into rows, and choose the columns of words and labels."""

import csv
import io
import re
from collections import Counter

from .._errors import AutomatonError, brief
from .._files.text import numbered_lines
from .entries import (
    OTHER_NAMES,
    SAMPLE,
    SAY_COLUMNS,
    Entry,
    Layout,
    Row,
    are_classes,
    column,
    counts_up,
    is_code,
    is_truth,
    plain_name,
)
from .header import find_header
from .symbols import Spelling, list_items


def read_table(text: str, usual: str, layout: Layout, spelling: Spelling) -> list[Entry]:
    """`usual` is the delimiter that the extension suggests, if any."""
    if hint := re.match(r'"?sep=([^"\n])"?[^\S\n]*(?=\n)', text):
        text, mark = text[hint.end() :], hint[1]
    else:
        mark = _delimiter(text, usual, layout, spelling)
    rows, header = _cut(text, mark, spelling), None
    top = rows[:SAMPLE] if layout.header is not False else []
    if top and (place := find_header(top, mark, layout, spelling)) is not None:
        header = rows[place]
        repeats = any(len(name) > 1 for name in header[1])  # as in files joined end to end
        rows = [row for row in rows[place + 1 :] if not repeats or row[1] != header[1]]
    if not rows:
        return []
    width = len(header[1]) if header else Counter(len(c) for _, c in rows).most_common(1)[0][0]
    for line, cells in rows:
        if "".join(cells[width:]).strip():
            raise AutomatonError(
                f"Line {line} has more cells than {'the header' if header else 'most lines'}. If "
                f"{mark!r} stands between symbols, give it as the separator. Otherwise quote the "
                "words that hold it."
            )
    word, label = _columns(header, rows, width, mark, layout, spelling)
    if short := [line for line, cells in rows if len(cells) <= word]:
        raise AutomatonError(f"Line {short[0]} ends before the column of words. Remove it.")
    labels = [None] * len(rows) if label is None else column(rows, label)
    # A spreadsheet is made to keep a word's zeros by the formula `="007"`.
    words = (re.sub(r'^="(.*)"$', r"\1", cells[word]) for _, cells in rows)
    return list(map(Entry, (line for line, _ in rows), words, labels))


def _cut(text: str, mark: str, spelling: Spelling, *, strict: bool = True) -> list[Row]:
    """The rows that are not blank. A lone `""` is not blank: it is the empty word."""
    if mark in ("", ":", " "):  # these have no quoting, and a label follows the last colon
        return [
            (number, line.split() if mark == " " else line.rsplit(mark or "\n", 1))
            for number, line in numbered_lines(text)
        ]
    # The csv module's limit on a cell is process-wide; it is only ever raised here.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    spaces = spelling.has(" ") or spelling.separator == ""
    reader = csv.reader(
        io.StringIO(text), delimiter=mark, strict=strict, skipinitialspace=not spaces
    )
    rows, lines, line = [], text.split("\n"), 1
    try:
        for cells in reader:
            if "".join(cells).strip() or (len(cells) == 1 and '"' in lines[line - 1]):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise AutomatonError(
            f"Line {line} has a broken quotation ({error}). Close it, and double any quote inside."
        ) from None
    return rows


def _delimiter(text: str, usual: str, layout: Layout, spelling: Spelling) -> str:
    """The mark that cuts a header with usual names, or else most rows; "" for a bare list."""
    head, separator = "\n".join(text.split("\n", SAMPLE)[:SAMPLE]), spelling.separator
    if all(list_items(line) is not None for _, line in numbered_lines(head)):
        return ""
    quoted = re.fullmatch(r'(?:"[^"]*"\s*)+', head) and not spelling.has('"')
    ranks = {"," if quoted else "" if usual == separator else usual: 0}
    for mark in "\t;|,: ":
        rows = _cut(head, mark, spelling, strict=False)
        wide = [cells for _, cells in rows if len(cells) > 1]
        ends = [cells[-1].strip() for cells in wide]
        truths = 2 * sum(map(is_truth, ends)) > len(rows)
        named = layout.named_row(rows)
        if named is not None and 1 < len(rows[named][1]) <= (3 if mark == " " else len(head)):
            return mark
        if mark == " ":
            cuts = bool(layout.columns) and separator != " " and not spelling.has(" ")
        elif mark in (separator or ""):
            paired = truths and all(len(cells) == 2 for _, cells in rows)
            cuts = mark == usual and (paired or '"' in head)
        elif spelling.has(mark):  # it then sets off only truth values that are no symbols
            cuts = mark == usual or (truths and not all(map(spelling.spells, ends)))
        elif separator is None or mark in (usual, "\t") or layout.columns:
            cuts = True
        else:  # among tokens, punctuation is text unless it sets off quotes, labels or numbers
            sides = [[cells[i].strip() for cells in wide[-20:]] for i in (0, -1)]
            labels = any(are_classes(s, []) and len("".join(s)) > len(s) for s in sides)
            cuts = labels or f'"{mark}"' in head or any(all(map(is_code, s[-3:])) for s in sides)
        if cuts and 2 * len(wide) > len(rows):
            ranks.pop(mark, None)
            ranks[mark] = 1 + 2 * truths + (mark in (usual, "\t"))
    return max(ranks, key=ranks.__getitem__)


def _columns(
    header: Row | None, rows: list[Row], width: int, mark: str, layout: Layout, spelling: Spelling
) -> tuple[int, int | None]:
    """The places of the words and the labels: as given, by usual names, or as all that is left."""
    line, first = header or rows[0]
    word, label = layout.places(header or (line, []), width)
    if width == 1 and label is None:
        return 0, None
    cells = [column(rows[:SAMPLE], i) for i in range(min(width, SAMPLE))]
    left = [i for i, c in enumerate(cells) if i not in (word, label) and "".join(c).strip()]
    if header:
        index = not first[0].strip() or (counts_up(cells[0]) and len(left) + (word is not None) > 2)
        left = [i for i in left if plain_name(first[i]) not in OTHER_NAMES and (i or not index)]
    advice = SAY_COLUMNS + f" If each line is one word, give separator={mark!r}." * (not header)
    unclear = AutomatonError(
        f"Line {line}, {brief(first)}, leaves open which columns hold the words and the labels"
        f"{'' if header else ', and there is no header'}. {advice}"
    )
    if word is None:
        texts = [i for i in left if not all(map(is_truth, cells[i]))]
        fitting = [i for i in texts if spelling.spelled(cells[i])] or (header and texts) or left
        pair = len(left) == 2 and label is None
        if not pair and (len(fitting) != 1 or (len(left) > 1 and not header)):
            raise unclear
        left.remove(word := fitting[0])
        if left and not _are_words(cells[word], cells[left[0]], bool(header)):
            raise unclear
    if word == label:
        raise AutomatonError(f"Column {word + 1} cannot hold both words and labels. {SAY_COLUMNS}")
    if label is not None or layout.label is False or not left:
        return word, label
    if len(left) > 1:
        raise unclear
    if not are_classes(column(rows, left[0]), column(rows, word)):
        raise AutomatonError(
            f"Column {left[0] + 1}, which begins {brief(cells[left[0]][:4])}, may hold labels, or "
            f"else counts, ids or remarks. {advice}"
        )
    return word, left[0]


def _are_words(cells: list[str], beside: list[str], header: bool) -> bool:
    """Whether a column that nothing names holds no ids, no labels and no first symbols."""
    texts, others = ({cell.strip() for cell in c} for c in (cells, beside))
    symbols = len(texts) < len(cells) and all(len(t) == 1 or is_truth(t) for t in texts)
    symbols = symbols or not all(map(is_code, (texts & others) - {""}))
    labels = are_classes(cells, []) and len(texts) <= len(others) > 2
    return not (counts_up(cells) or labels or (symbols and not header))
