"""Find a table's header, below any titles: by its names, or else by its cells."""

from .._errors import AutomatonError, brief
from .cells import column
from .entries import LABEL_NAMES, WORD_NAMES, is_truth
from .first_row import is_header
from .layout import SAY_HEADER, Layout, Row, plain_name
from .symbols import Spelling

HEADER_WITHIN = 30  # rows


def named_header(rows: list[Row], layout: Layout) -> int | None:
    """The row with a name that the caller gave, or else with usual names for both columns."""
    given = layout.names
    for place, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
        names = set(map(plain_name, cells))
        usual = names.intersection(WORD_NAMES) and names.intersection(LABEL_NAMES)
        if names.issuperset(given) if given else usual:
            return place
    return None


def find_header(rows: list[Row], width: int, layout: Layout, spelling: Spelling) -> int | None:
    """The header's place among the rows. Those above it are titles."""
    if layout.header is False:
        return None
    if (place := named_header(rows, layout)) is None:
        place = _partly_named(rows)
    if place is not None:
        return place
    full = (i for i, (_, cells) in enumerate(rows[:HEADER_WITHIN]) if "".join(cells[1:]).strip())
    place = next(full, 0)
    if layout.header or layout.names:
        return place
    columns = [[cell.strip() for cell in column(rows[place:], i)] for i in range(width)]
    if (verdict := is_header([cells for cells in columns if any(cells)], spelling)) is None:
        raise header_or_word(rows[place])
    return place if verdict else None


def header_or_word(row: Row) -> AutomatonError:
    return AutomatonError(
        f"Line {row[0]}, {brief(row[1])}, may be a header or a word. {SAY_HEADER}"
    )


def _partly_named(rows: list[Row]) -> int | None:
    """A header with one usual name: the first row, or the first below titles of a single cell."""
    for place, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
        names = [name for name in map(plain_name, cells) if name]
        if len(cells) > 1 and len(names) > 1:
            known = set(names) & {*WORD_NAMES, "label", "labels", "class"}
            return place if known and not any(map(is_truth, set(names) - {"y"})) else None
        if names and names[0] in (WORD_NAMES if place == 0 else ("word", "words")):
            # A title may itself read "Words".
            below = rows[place + 1 : place + 2]
            unnamed = bool(below) and len(cells) < len(below[0][1])
            return None if unnamed else place + (_partly_named(below) == 0)
        if len(cells) > 1 and names and not plain_name(cells[0]):
            return None
    return None
