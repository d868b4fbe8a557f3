"""Words with the model's labels, packed so that scoring an automaton on them is cheap."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .codes import Code, Ints, Packed


class Labelling(Protocol):
    """A machine of any kind that labels words."""

    def labels(self, words: Packed, /) -> Ints:
        """Return each word's label id."""


class Sample:
    """`labels[i]` is the label id of `codes[i]`."""

    def __init__(self, codes: Sequence[Code], labels: Ints) -> None:
        self.codes = list(codes)
        self.labels = labels

    @cached_property
    def packed(self) -> Packed:
        return Packed(self.codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(self.codes + other.codes, np.concatenate([self.labels, other.labels]))

    def where(self, mask: NDArray[np.bool_]) -> "Sample":
        return Sample(list(compress(self.codes, mask.tolist())), self.labels[mask])

    @property
    def commonest(self) -> int:
        return int(np.bincount(self.labels, minlength=1).argmax())

    def rarer(self) -> "Sample":
        """Return the words that do not have the commonest label."""
        return self.where(self.labels != self.commonest)

    def wrong(self, machine: Labelling) -> NDArray[np.bool_]:
        """Return, for each word, whether the machine mislabels it."""
        return np.not_equal(machine.labels(self.packed), self.labels)
