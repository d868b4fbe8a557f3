"""The data that training and evaluation take, and its checks."""

import hashlib
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq_models._base.errors import ModelError

Integers = NDArray[np.integer[Any]]


class SequenceData(Protocol):
    """Any object with these four arrays of integers."""

    @property
    def tokens(self) -> Integers:
        """[N, T], padded on the right."""

    @property
    def lengths(self) -> Integers:
        """[N], the tokens of each row before its padding."""

    @property
    def positions(self) -> Integers:
        """[N, Q], the columns of `tokens` at which a class is predicted; -1 pads."""

    @property
    def targets(self) -> Integers:
        """[N, Q], the right classes; -1 pads."""


@dataclass(frozen=True)
class Samples:
    """Checked data. Targets are -1 wherever positions are."""

    tokens: Integers
    positions: Integers
    targets: Integers
    needed: Integers  # [N]: no prediction of a causal model depends on the later tokens
    name: str

    def __len__(self) -> int:
        return len(self.tokens)

    def batch(self, rows: Integers, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """Tokens [B, T], positions and targets [B, Q] of these rows, cut to what they need."""
        tokens = self.tokens[rows, : self.needed[rows].max()]
        arrays = (tokens, self.positions[rows], self.targets[rows])
        first, second, third = (torch.from_numpy(a.astype(np.int64)).to(device) for a in arrays)
        return first, second, third

    def require_within(self, vocab_size: int | None, num_classes: int | None) -> None:
        """Refuse tokens and targets that a model of these sizes does not have."""
        limits = (("tokens", "vocab_size", vocab_size), ("targets", "num_classes", num_classes))
        for field, setting, limit in limits:
            most = int(getattr(self, field).max())
            if limit is not None and most >= limit:
                raise ModelError(
                    f"{self.name}: {field} holds {most}, but the model's {setting} is {limit}. "
                    f"Build it with {setting}={most + 1} or more."
                )

    def digest(self) -> str:
        """A hash of the content, whatever its integer type."""
        content = hashlib.sha256()
        for array in (self.tokens, self.positions, self.targets):
            content.update(repr(array.shape).encode())
            content.update(np.ascontiguousarray(array, dtype="<i4").data)
        return content.hexdigest()


def check_data(data: SequenceData, name: str) -> Samples:
    """Refuse data that breaks the protocol, naming the first row at fault."""
    tokens, positions, targets = (
        _array(data, field, 2, name) for field in ("tokens", "positions", "targets")
    )
    lengths = _array(data, "lengths", 1, name)
    if not (len(tokens) == len(lengths) == len(positions) and positions.shape == targets.shape):
        raise ModelError(
            f"{name}: the shapes disagree. Wanted tokens [N, T], lengths [N], positions and "
            f"targets [N, Q]; got {tokens.shape}, {lengths.shape}, {positions.shape} and "
            f"{targets.shape}."
        )
    last = positions.max(axis=1).astype(np.int64)
    faults = {
        "has a negative token; pad with a token of the vocabulary": tokens.min(axis=1) < 0,
        "has a length beyond the width of tokens": lengths > tokens.shape[1],
        "has a position at or beyond its length": last >= lengths,
        "has a position below -1": positions.min(axis=1) < -1,
        "has a target below -1": targets.min(axis=1) < -1,
        "has a target where its position is -1": ((positions < 0) & (targets >= 0)).any(axis=1),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise ModelError(f"{name}: row {rows.argmax()} {fault}.")
    return Samples(tokens, positions, targets, np.maximum(last + 1, 1), name)


def _array(data: object, field: str, axes: int, name: str) -> Integers:
    if not hasattr(data, field):
        raise ModelError(
            f"{name}: a {type(data).__name__} has no {field!r}. Pass an object with the arrays "
            "tokens, lengths, positions and targets."
        )
    try:
        array = np.asarray(getattr(data, field))
    except (ValueError, TypeError) as error:
        raise ModelError(f"{name}: {field} is not a rectangular array ({error}).") from error
    if array.ndim != axes or array.dtype.kind not in "iu" or not array.size:
        raise ModelError(
            f"{name}: {field} must be a non-empty array of integers with {axes} axes; "
            f"got {array.dtype} of shape {array.shape}."
        )
    return array
