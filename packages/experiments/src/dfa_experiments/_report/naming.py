"""What a report calls things, and which settings name a row."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any


def display_names(values: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    """A file's hash is left out. Values that would then read alike keep their whole text."""
    bare = {value: re.sub(r"@[0-9a-f]{12,16}\b", "", value) for value in values}
    shown = {value: given.get(text, text) for value, text in bare.items()}
    counts = Counter(shown.values())
    return {
        value: name if counts[name] == 1 else value if name == bare[value] else f"{name} ({value})"
        for value, name in shown.items()
    }


def matching(patterns: Iterable[str], names: Collection[str]) -> list[str]:
    """The names in the order of the patterns. A `*` stands for any text, unless a name has it."""
    found = []
    for pattern in patterns:
        regex = (
            re.escape(pattern)
            if pattern in names
            else ".*".join(map(re.escape, pattern.split("*")))
        )
        found += [name for name in names if re.fullmatch(regex, name, re.DOTALL)]
    return list(dict.fromkeys(found))


def file_stem(title: str, otherwise: str, taken: Collection[str]) -> str:
    stem = re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")[:60] or otherwise
    return f"{stem}-{len(taken)}" if stem in taken else stem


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
