"""A model's labels as small integers, and the automaton that they call for."""

from collections.abc import Sequence
from typing import Any

from ._codes import Code, Codec
from ._model_calls import plain_label
from ._protocols import Label


class LabelTable:
    """Numbers labels as they turn up. With `accept`, the only labels are False and True."""

    def __init__(self, codec: Codec, accept: Label | None = None) -> None:
        self.accept = accept
        self.values: list[Label] = [] if accept is None else [False, True]
        self._codec = codec
        self._ids: dict[Label, int] = {}

    @property
    def seen(self) -> list[Label]:
        """The labels that the model has given, in its own names."""
        return list(self._ids)

    def ids(self, labels: Sequence[Any], codes: Sequence[Code]) -> list[int]:
        """Return the ids of the model's labels for `codes`; raises on one that is no label."""
        try:
            return list(map(self._ids.__getitem__, labels))
        except (KeyError, TypeError):
            words = self._codec.decode(codes)
            return [self.id(plain_label(*pair)) for pair in zip(labels, words, strict=True)]

    def id(self, label: Label) -> int:
        if label not in self._ids:
            if self.accept is None:
                self.values.append(label)
                self._ids[label] = len(self.values) - 1
            else:
                # A command line can only spell the label 1 as "1".
                self._ids[label] = int(label == self.accept or str(label) == str(self.accept))
        return self._ids[label]
