"""Probes: a few stored words, asked again to tell whether the answers are this model's."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from typing import TypeVar

from .._base.codes import Code

Key = TypeVar("Key")
Answer = TypeVar("Answer")

# Together they make the 64 words that a check may cost.
_PROBES = 48
_REPEATS = 16


def spread_over_labels(
    rows: Iterable[tuple[Key, str]], counts: Mapping[str, int]
) -> Iterator[tuple[Key, str]]:
    """Yield the probes among (word, label) rows, given how many rows each label has.

    The labels get equal shares as far as their words go, since another model with the same
    commonest label would pass a uniform sample. A label's probes are evenly spaced among its rows,
    from the first on, so nothing is random.
    """
    turns = (label for turn in range(_PROBES) for label, size in counts.items() if turn < size)
    shares = list(islice(turns, _PROBES))
    wanted = {
        (label, counts[label] * index // shares.count(label))
        for label in set(shares)
        for index in range(shares.count(label))
    }
    places = {label: count() for label in shares}
    for word, label in rows:
        if label in places and (label, next(places[label])) in wanted:
            yield word, label


def lasting_mismatch(
    stored: Mapping[Code, Answer],
    ask: Callable[[list[Code]], Sequence[Answer]],
    same: Callable[[Answer, Answer], bool],
) -> tuple[Code, Answer, Answer] | None:
    """Return a word that the model twice answers otherwise, with the stored and the new answer.

    One mismatch proves little: a score near the threshold moves with the shape of its batch.
    """
    suspects = list(stored)
    for most in (_PROBES, _REPEATS):
        codes = suspects[:most]
        if not codes:
            return None
        given = dict(zip(codes, ask(codes), strict=True))
        suspects = sorted((c for c in codes if not same(given[c], stored[c])), key=len)
    return (suspects[0], stored[suspects[0]], given[suspects[0]]) if suspects else None
