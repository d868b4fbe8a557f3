"""Distilling a model into a recurrent surrogate (Zhang, Wei and Sun, 2024, Algorithm 1)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .._extras import require_extra
from .._protocols import Floats, Head, Word
from .settings import Distillation

if TYPE_CHECKING:
    from .distilled import Distilled

__all__ = ["Distillation", "distil"]


def distil(
    alphabet: Sequence[str],
    words: Sequence[Word],
    representations: Floats,
    head: Head,
    settings: Distillation,
    *,
    seed: int,
    keep_going: Callable[[], bool],
) -> Distilled:
    """Train a surrogate on N words and the model's representations of them, [N, D].

    `keep_going` is called before every update. Once it says False, the best network so far is
    returned.
    """
    require_extra("torch", "The surrogate")
    from .distilled import Distilled
    from .training import Training

    training = Training(alphabet, words, representations, head, settings, seed)
    return Distilled(training.run(keep_going), alphabet, head)
