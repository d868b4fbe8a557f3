"""How a cache writes and compares each kind of answer: labels, and next-symbol distributions."""

import json
from base64 import b64decode, b64encode
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from .._base.codes import Codec
from .._base.labels import restored_label, stored_label


class AnswerFormat(Protocol):
    """`mark` is the file's application id. Probes are spread over the values of `grouping`."""

    mark: bytes
    grouping: str
    noun: str

    def text(self, answer: Any) -> str: ...

    def answer(self, text: str) -> Any: ...

    def same(self, one: Any, other: Any) -> bool: ...

    def shown(self, answer: Any) -> str: ...


class Labels:
    """A label is JSON, which tells 1, "1" and true apart."""

    mark, grouping, noun = b"L*ex", "label", "label"

    def __init__(self) -> None:
        self._parsed = lru_cache(1024)(lambda text: restored_label(json.loads(text)))

    def text(self, answer: Any) -> str:
        return json.dumps(stored_label(answer))

    def answer(self, text: str) -> Any:
        return self._parsed(text)

    def same(self, one: Any, other: Any) -> bool:
        return bool(one == other)

    def shown(self, answer: Any) -> str:
        return repr(answer)


class Distributions:
    """Little-endian float64 in base64: the symbols in sorted order, the end, and the outside.

    Two are the same within a total variation of `tolerance`.
    """

    mark, grouping, noun = b"L*pr", "''", "distribution"

    def __init__(self, codec: Codec, tolerance: float) -> None:
        size = len(codec.alphabet)
        self._to_file = np.array([*sorted(range(size), key=codec.alphabet.__getitem__), -2, -1])
        self._from_file = np.argsort(self._to_file % (size + 2))
        self._tolerance = tolerance

    def text(self, answer: Any) -> str:
        return b64encode(answer[self._to_file].astype("<f8").tobytes()).decode()

    def answer(self, text: str) -> Any:
        row = np.frombuffer(b64decode(text), "<f8").reshape(len(self._from_file))
        if not abs(row[:-1].sum() - 1) < 1e-9:
            raise ValueError("a stored distribution does not sum to 1")
        return row[self._from_file]

    def same(self, one: Any, other: Any) -> bool:
        return bool(np.abs(one - other)[:-1].sum() <= 2 * self._tolerance)

    def shown(self, answer: Any) -> str:
        return np.array2string(answer[:-1], precision=3, threshold=8, separator=", ")
