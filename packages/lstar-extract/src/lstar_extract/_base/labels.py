"""A model's labels as small integers, and the automaton that they call for."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dfa_core import DFA, Automaton, MooreMachine, label_text

from .codes import Code, Codec, Ints
from .errors import ExtractionError
from .hypothesis import Hypothesis
from .protocols import Label, Word


class LabelTable:
    """Numbers labels as they turn up. With `accept`, the only labels are False and True."""

    def __init__(self, codec: Codec, accept: Label = None) -> None:
        self.accept = accept
        self.values: list[Label] = [] if accept is None else [False, True]
        self.codec = codec
        self._ids: dict[Label, int] = {}

    @property
    def seen(self) -> list[Label]:
        """The labels that the model has given, in its own names."""
        return list(self._ids)

    def require_accept(self, *, early: bool = False) -> None:
        """Raise if the model has given several labels, and `accept` is none of them.

        While it is `early` the label may just be rare, so only a plain slip raises: another case,
        or a number where the labels are names.
        """
        if self.accept is None or 1 in self._ids.values():
            return
        spellings = {str(label).casefold() for label in self._ids}
        kinds = {isinstance(label, str) for label in self._ids}
        slip = str(self.accept).casefold() in spellings or (
            kinds == {True} and not isinstance(self.accept, str)
        )
        if (slip or not early) and len(self._ids) > 1:
            raise ExtractionError(
                f"The model never gave the label accept={self.accept!r}. Name one of its labels: "
                f"{self.seen}."
            )

    def ids(self, labels: Sequence[Any], codes: Sequence[Code]) -> list[int]:
        """Return the ids of the model's labels for `codes`; raises on one that is no label."""
        try:
            return list(map(self._ids.__getitem__, labels))
        except (KeyError, TypeError):
            return list(map(self.id, self.plain(labels, codes)))

    def plain(self, labels: Sequence[Any], codes: Sequence[Code]) -> list[Label]:
        """Return the model's labels for `codes` as plain values; raises on one that is no label."""
        if set(map(type, labels)) <= {bool, int, str}:
            return list(labels)
        return list(map(plain_label, labels, self.codec.decode(codes)))

    def clear(self) -> None:
        """Start numbering afresh."""
        self._ids = {}
        if self.accept is None:
            self.values = []

    def id(self, label: Label) -> int:
        if label not in self._ids:
            if self.accept is None:
                self.values.append(label)
                self._ids[label] = len(self.values) - 1
            else:
                self._ids[label] = int(self._accepts(label))
        return self._ids[label]

    def _accepts(self, label: Label) -> bool:
        # A command line can only spell the label 1 as "1".
        return bool(label == self.accept or str(label) == str(self.accept))

    def comparable(self, automaton: Automaton, name: str) -> Automaton:
        """Return somebody's automaton with `accept` applied to its outputs, as to the model's.

        Raises if the two could never agree; the error calls the automaton `name`.
        """
        if isinstance(automaton, DFA):
            if not self.binary:
                raise ExtractionError(
                    f"The {name} is a DFA, but the model's labels are {self.seen}. Name the one "
                    "that means acceptance with accept=."
                )
            return automaton
        accepting = [q for q, label in enumerate(automaton.labels) if self._accepts(label)]
        if self.accept is not None and accepting:
            return DFA(automaton.alphabet, automaton.transitions, accepting, automaton.start)
        ours, theirs = _kinds(self.values), _kinds(automaton.labels)
        if ours and theirs and not ours & theirs:
            raise ExtractionError(
                f"The {name}'s outputs are {list(dict.fromkeys(automaton.labels))[:8]}, but the "
                f"model's labels are {self.seen[:8]}, with accept={self.accept!r}, so they can "
                "never agree. Give it the model's own labels as outputs."
            )
        return automaton

    def comparable_labels(self, labels: list[Label]) -> list[Label]:
        """Return somebody's labels as `names` spells the model's.

        A bool means acceptance, unless the model's own accepting label is one.
        """
        if self.accept is not None:
            verdicts = not isinstance(self.accept, bool)
            return [x if verdicts and isinstance(x, bool) else self._accepts(x) for x in labels]
        ours, theirs = _kinds(self.values), _kinds(labels)
        if ours and theirs and not ours & theirs:
            raise ExtractionError(
                f"Labels such as {labels[0]!r} can never agree with the model's {self.seen[:8]}. "
                "Return the model's own labels, or name its accepting one with accept=."
            )
        return [bool(x) if self.binary and x in (0, 1) else x for x in labels]

    @property
    def binary(self) -> bool:
        """Whether the labels so far are Boolean or 0/1, and so call for a DFA."""
        return all(value in (0, 1) for value in self.values)

    def names(self, ids: Ints) -> list[Label]:
        """Return the labels with these ids, as the automaton outputs them."""
        values = [bool(value) for value in self.values] if self.binary else self.values
        return [values[index] for index in ids.tolist()]

    def automaton(self, hypothesis: Hypothesis) -> DFA | MooreMachine:
        """Return the hypothesis over the user's alphabet and labels, in canonical form."""
        alphabet, outputs = self.codec.alphabet, self.names(hypothesis.outputs)
        if self.binary:
            return DFA(
                alphabet, hypothesis.transitions, np.flatnonzero(np.array(outputs))
            ).minimize()
        return MooreMachine(alphabet, hypothesis.transitions, outputs).minimize()


def _kinds(labels: Iterable[Label]) -> set[bool]:
    """Whether there are names among the labels (True), and whether numbers (False)."""
    return {isinstance(label, str) for label in labels if label is not None}


def plain_label(label: Any, word: Word) -> Label:
    """Return a label as a plain Python value, or raise if it cannot name a class."""
    if hasattr(label, "tolist"):
        label = label.tolist()
    if label is None or isinstance(label, bool):
        return label
    if isinstance(label, str):
        return str.__str__(label)
    if isinstance(label, tuple | frozenset):
        items = [plain_label(item, word) for item in label]
        return tuple(items) if isinstance(label, tuple) else frozenset(items)
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return int(label)
    if isinstance(label, float) and math.isnan(label):
        raise ExtractionError(
            f"The model returned NaN for the word {word!r}. It must give every word a label; "
            "check its weights and how it treats such a word."
        )
    raise ExtractionError(
        f"The model returned {label!r:.80} for the word {word!r}, but a label is a bool, an int or "
        "a str, or a tuple or frozenset of those. If that is a score, return the class instead: a "
        "threshold or an argmax. If it is one label for each token, give the last token's label."
    )


def quoted_label(label: Label) -> str:
    """A label as a message quotes it."""
    return repr(label) if isinstance(label, str) else label_text(label)
