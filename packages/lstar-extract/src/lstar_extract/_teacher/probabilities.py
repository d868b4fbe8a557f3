"""Checking that a stranger's model has answered with next-symbol probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.codes import Code, Codec
from .._base.errors import ExtractionError
from .._base.protocols import Rows

_SLACK = 0.005  # covers a softmax in bfloat16


def as_probabilities(answer: Any, batch: Sequence[Code], codec: Codec) -> Rows:
    """Return the answer as rows [prefixes, symbols + 1] that sum to 1, or say what is wrong."""
    rows = _as_table(answer, len(batch), len(codec.letters))

    def first(faulty: Any) -> str:
        place = int(np.argmax(faulty))
        shown = np.array2string(rows[place], precision=4, threshold=8, separator=", ")
        return f"{shown} for the prefix {codec.decode([batch[place]])[0]!r:.200}"

    if (nan := np.isnan(rows).any(axis=1)).any():
        raise ExtractionError(
            f"The model returned NaN: {first(nan)}. Check its weights and precision, and how it "
            "treats such a prefix."
        )
    if (negative := (rows < 0).any(axis=1)).any():
        logarithms = (rows <= 0).all() and np.allclose(np.exp(rows).sum(axis=1), 1, atol=_SLACK)
        kind, cure = ("log-probabilities", "exp") if logarithms else ("logits", "a softmax")
        raise ExtractionError(
            f"The model returned {first(negative)}. Those look like {kind}, and extraction needs "
            f"probabilities: apply {cure} to them."
        )
    sums = rows.sum(axis=1)
    if (off := ~(np.abs(sums - 1) <= _SLACK)).any():
        raise ExtractionError(
            f"The model returned {first(off)}, which sums to {sums[off][0]:.4g} and not to 1. If "
            "those are logits, apply a softmax. If other tokens have the rest, divide by the sum."
        )
    return np.asarray(rows / sums[:, None])


def _as_table(answer: Any, count: int, symbols: int) -> Rows:
    wanted = (
        f"[{count}, {symbols + 1}]: a row for each prefix, with the probability of each symbol in "
        "the alphabet's order, and that of the end of the word last"
    )
    if hasattr(answer, "detach"):
        answer = answer.detach().cpu().double()
    try:
        rows = np.array(answer if not hasattr(answer, "numpy") else answer.numpy(), np.float64)
    except (TypeError, ValueError, RuntimeError):
        raise ExtractionError(
            f"The model returned {answer!r:.80}. It must return an array {wanted}."
        ) from None
    if rows.shape == (count, symbols + 1):
        return rows
    hint = {
        (count,): " For a model that labels words, use extract.",
        (count, symbols): " If its words never end, add a column of zeros.",
    }.get(rows.shape, "")
    raise ExtractionError(
        f"The model returned shape {list(rows.shape)}, and must return {wanted}.{hint}"
    )
