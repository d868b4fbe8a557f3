"""Which settings name a row, and which only follow from those."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

SUBJECTS = ("model", "task", "language")
"""What a run is about. These are always named, even where other settings would do."""

Rows = Sequence[Mapping[str, Any]]


def differing(rows: Rows) -> list[str]:
    keys = dict.fromkeys(key for row in rows for key in row)
    return [key for key in keys if _kinds(rows, [key]) > 1]


def naming(rows: Rows, kept: Collection[str] = ()) -> list[str]:
    """The differing keys, less each that the rest make needless.

    Numbers go first, since a name or a flag says more, and later keys before earlier ones.
    """
    keys = differing(rows)
    kinds = _kinds(rows, keys)
    numeric = {key for key in keys if any(type(row.get(key)) in (int, float) for row in rows)}
    for key in sorted(keys, key=lambda key: (key in numeric, keys.index(key)), reverse=True):
        if key not in kept and _kinds(rows, [k for k in keys if k != key]) == kinds:
            keys.remove(key)
    return sorted(keys, key=lambda key: key.partition(".")[0] not in SUBJECTS)


def following(rows: Rows, names: Sequence[str]) -> dict[tuple[str, ...], list[str]]:
    """The other differing keys, each under the fewest `names` that decide its value."""
    found: dict[tuple[str, ...], list[str]] = {}
    for key in differing(rows):
        if key not in names:
            deciding = list(names)
            for name in reversed(names):
                rest = [other for other in deciding if other != name]
                if _kinds(rows, [*rest, key]) == _kinds(rows, rest):
                    deciding = rest
            found.setdefault(tuple(deciding), []).append(key)
    return found


def _kinds(rows: Rows, keys: Iterable[str]) -> int:
    """How many different rows there are in these keys. A missing value is one of its own."""
    keys = list(keys)
    return len({repr([row.get(key, ...) for key in keys]) for row in rows})
