"""From rows of cells to words and labels: choose the two columns, or say why that cannot be."""

from collections.abc import Callable

from .._errors import AutomatonError, brief
from .cells import are_classes, column, counts_up, mostly_spelled
from .entries import LABEL_NAMES, NOT_LABELS, WORD_NAMES, Entry, is_truth
from .header import find_header
from .layout import SAY_COLUMNS, Layout, Row, plain_name
from .symbols import Spelling

_MOST_COLUMNS = 1000  # that are judged by their cells


def read_table(rows: list[Row], layout: Layout, spelling: Spelling) -> list[Entry]:
    if not rows:
        return []
    width = min(max(len(cells) for _, cells in rows), _MOST_COLUMNS)
    place = find_header(rows, width, layout, spelling)
    if place is None:
        word, label = _without_header(rows, width, layout, spelling)
    else:
        header = rows[place]
        # Files joined end to end repeat the header.
        repeats = any(len(name) > 1 for name in header[1])
        rows = [row for row in rows[place + 1 :] if not repeats or row[1] != header[1]]
        for line, cells in rows:
            if "".join(cells[len(header[1]) :]).strip():
                raise AutomatonError(
                    f"Line {line} has more cells than the header. Quote words that hold the "
                    "delimiter."
                )
        word, label = _under_header(header, rows, layout, spelling)
    if word == label:
        raise AutomatonError(f"Column {word + 1} cannot hold both words and labels. {SAY_COLUMNS}")
    words = list(map(_unguarded, column(rows, word)))
    labels = [None] * len(rows) if label is None else column(rows, label)
    return list(map(Entry, (line for line, _ in rows), words, labels))


def _under_header(
    header: Row, rows: list[Row], layout: Layout, spelling: Spelling
) -> tuple[int, int | None]:
    names = list(map(plain_name, header[1]))
    unclear = AutomatonError(
        f"The header on line {header[0]}, {brief(header[1])}, leaves open which columns hold the "
        f"words and the labels. {SAY_COLUMNS}"
    )
    word, label = (
        _given(c, header[1], len(names)) for c in (layout.word_column, layout.label_column)
    )

    def usual(known: tuple[str, ...], taken: int | None) -> int | None:
        name = next((n for n in known if n in names and names.index(n) != taken), None)
        if name is not None and names.count(name) > 1:
            raise unclear
        return None if name is None else names.index(name)

    if word is None:
        word = usual(WORD_NAMES, label)
    if layout.label_column is None:
        label = usual(LABEL_NAMES, word)
    others = [
        i for i, name in enumerate(names) if i not in (word, label) and name not in NOT_LABELS
    ]
    if others[:1] == [0] and len(others) + (word is not None) > 2 and counts_up(column(rows, 0)):
        del others[0]
    if word is None:
        tests: list[Callable[[list[str]], bool]] = [
            lambda cells: not all(map(is_truth, cells)),
            lambda cells: mostly_spelled(cells, spelling),
            lambda cells: not counts_up(cells),
        ]
        fitting = others[:_MOST_COLUMNS]
        for test in tests:
            fitting = [i for i in fitting if test(column(rows, i))] or fitting
        if len(fitting) != 1 and (len(others) != 2 or label is not None or layout.columns):
            raise unclear
        others.remove(word := fitting[0])
    if label is not None or layout.label_column is False or not others:
        return word, label
    if len(others) > 1:
        raise unclear
    return word, _as_labels(rows, word, others[0])


def _without_header(
    rows: list[Row], width: int, layout: Layout, spelling: Spelling
) -> tuple[int, int | None]:
    word, label = (_given(c, [], width) for c in (layout.word_column, layout.label_column))
    if word is not None and layout.label_column is not None:
        return word, label
    for line, cells in rows:
        if "".join(cells[2:]).strip():
            raise AutomatonError(f"Line {line} has {len(cells)} cells and no header. {SAY_COLUMNS}")
    first, second = column(rows, 0), column(rows, 1)
    if not "".join(second).strip() and label is None:
        return word or 0, None
    if word is None and label is not None:
        word = int(label == 0)
    elif word is None:
        long = any(len(cell.strip()) > 1 for cell in second)
        word = int(
            long
            and mostly_spelled(second, spelling)
            and not any(map(spelling.spells, filter(None, first)))
        )
        if (
            not word
            and len(rows) > 2
            and all(map(is_truth, first))
            and not all(map(is_truth, second))
        ):
            raise AutomatonError(
                f"The first column looks like the labels, not the words. {SAY_COLUMNS}"
            )
    return word, _as_labels(rows, word, 1 - word) if layout.label_column is None else label


def _given(choice: str | int | None, header: list[str], width: int) -> int | None:
    if not isinstance(choice, str):
        if choice and choice > width:
            raise AutomatonError(f"There is no column {choice}: the table has {width}.")
        return choice - 1 if choice else None
    places = [i for i, cell in enumerate(header) if cell.strip() == choice]
    places = places or [
        i for i, cell in enumerate(header) if plain_name(cell) == plain_name(choice)
    ]
    if len(places) != 1:
        where = f"the header {brief(header)}" if header else "a table with no header"
        raise AutomatonError(
            f"{len(places) or 'No'} columns are named {brief(choice)} in {where}. {SAY_COLUMNS}"
        )
    return places[0]


def _as_labels(rows: list[Row], word: int, label: int) -> int:
    cells = column(rows, label)
    if not are_classes(cells, column(rows, word)):
        raise AutomatonError(
            f"Column {label + 1}, which begins {brief(cells[:4])}, may hold labels, or else "
            f"counts, ids or the words. {SAY_COLUMNS}"
        )
    return label


def _unguarded(word: str) -> str:
    """Spreadsheets are made to keep a word's zeros by writing it as the formula `="007"`."""
    return word[2:-1] if word.startswith('="') and word.endswith('"') else word
