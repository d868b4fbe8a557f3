"""What a report calls things: display names of values, patterns of names, and file names."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping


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
