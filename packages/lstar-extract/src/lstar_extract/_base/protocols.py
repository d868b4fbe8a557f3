"""What extraction can use of a model. A plain function offers labels; an adapter may offer more.

Shapes: N words or states, D features of a representation or state, C classes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from dfa_core import Label as Label
from dfa_core import Word as Word

from .errors import ExtractionError

Floats: TypeAlias = NDArray[np.float32]
Rows: TypeAlias = NDArray[np.float64]
Model: TypeAlias = Callable[[list[Word]], Any]
"""From N words to their N labels, as a list, an array or a tensor."""


@runtime_checkable
class Labeller(Protocol):
    """A model that labels words and knows the longest one that it can take."""

    def __call__(self, words: Sequence[Word], /) -> Sequence[Label]:
        """Return one label for each word."""

    def longest_word(self, alphabet: Sequence[str], /) -> int | None:
        """Return the most symbols that a word may have, or None when there is no limit.

        Extraction calls this once, before any word. It is the place to refuse symbols that the
        model cannot read, with an `ExtractionError`.
        """


@dataclass(frozen=True, eq=False)
class Head:
    """A linear classifier: the label of `x` is `labels[argmax(weight @ x + bias)]`.

    `weight` is [C, D] and `bias` is [C].
    """

    weight: Floats
    bias: Floats
    labels: tuple[Label, ...]


@runtime_checkable
class Representer(Protocol):
    """A model whose label is a linear function of a representation, as `surrogate` needs."""

    def represent(self, words: Sequence[Word], /) -> Floats:
        """Return each word's representation, [N, D]."""

    def head(self) -> Head:
        """Return the classifier that turns a representation into the model's label."""


@runtime_checkable
class Stepper(Protocol):
    """A recurrent model with its state exposed as a flat vector, as `whitebox` needs."""

    def start_state(self) -> Floats:
        """Return the state before any symbol, [D]."""

    def step(self, states: Floats, symbols: Sequence[str], /) -> Floats:
        """Return the [N, D] states after state i of the [N, D] `states` has read symbol i."""

    def label_states(self, states: Floats, /) -> Sequence[Label]:
        """Return the label of a word that ends in each of the [N, D] `states`."""


@runtime_checkable
class Predictor(Protocol):
    """An adapter of a language model, which answers all prefixes of a word in one forward pass."""

    def _predict(self, alphabet: Sequence[str], words: Sequence[Word], /) -> tuple[Rows, Rows]:
        """Return distributions over these symbols and the end, and the [N] mass outside them."""

    def _is_coarse(self) -> bool:
        """Return whether it computes with fewer than 32 bits, so that answers move with a batch."""

    def _forget(self) -> None:
        """Drop the states that were kept from one call to the next."""


class Fingerprint(str):
    """The name that a user gave a model, then the `digest` that an adapter worked out.

    Only a name vouches for the model's code.
    """

    digest: str | None = None

    @classmethod
    def named(cls, name: str | None, rest: str, digest: str | None) -> Self:
        whole = cls(" ".join(filter(None, (name, rest))))
        whole.digest = digest
        return whole


def fingerprint_of(model: object) -> Fingerprint | None:
    """Return what the model's `fingerprint()` says. A user's own string counts as a name."""
    method = getattr(model, "fingerprint", None)
    given = method() if callable(method) else None
    if not isinstance(given, str | None):
        raise ExtractionError(
            f"The model's fingerprint() must return a str or None, not {given!r:.80}."
        )
    return given if isinstance(given, Fingerprint | None) else Fingerprint(given)
