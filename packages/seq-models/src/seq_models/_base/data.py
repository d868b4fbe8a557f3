"""The data that training and evaluation take, and its checks."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq_models._base.errors import ModelError
from seq_models._base.names import Names, names_in, numbers

Integers = NDArray[np.integer[Any]]

_SUM_TOLERANCE = 1e-3
_IGNORED = -100  # the target that torch and transformers leave unscored


class SequenceData(Protocol):
    """Any object with these four arrays.

    It may also have `token_names` and `class_names`, lists of texts that say what each number
    stands for. A model keeps those of its training data, and `evaluate` translates other data.
    """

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
    def targets(self) -> NDArray[Any]:
        """[N, Q], the right classes, where -1 and -100 pad; or [N, Q, C], their distributions."""


@dataclass(frozen=True)
class Samples:
    """Checked data. Targets are -1 wherever positions are, and distributions are 0 there."""

    tokens: Integers
    positions: Integers
    targets: Integers
    needed: Integers  # [N]: no prediction of a causal model depends on the later tokens
    name: str
    distributions: NDArray[np.float32] | None = None  # [N, Q, C]; `targets` then has the likeliest
    names: Names = Names()  # noqa: RUF009
    weights: NDArray[np.float64] | None = None  # [N], of a classifier's words

    def __len__(self) -> int:
        return len(self.tokens)

    def subset(self, rows: Integers) -> "Samples":
        arrays = ("tokens", "positions", "targets", "needed", "distributions", "weights")
        kept = {name: array[rows] for name in arrays if (array := getattr(self, name)) is not None}
        return replace(self, **kept)

    def batch(self, rows: Integers, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """Tokens [B, T], positions [B, Q] and targets [B, Q] or [B, Q, C], cut to their needs."""
        tokens = self.tokens[rows, : self.needed[rows].max()]
        arrays = (tokens, self.positions[rows], self.targets[rows])
        first, second, third = (torch.from_numpy(a.astype(np.int64)).to(device) for a in arrays)
        if self.distributions is not None:
            third = torch.from_numpy(self.distributions[rows]).to(device)
        return first, second, third

    def require_within(
        self, vocab_size: int | None, num_classes: int | None, whose: str = "the model's"
    ) -> None:
        """Refuse tokens and targets that a model of these sizes does not have."""
        limits = (("tokens", "vocab_size", vocab_size), ("targets", "num_classes", num_classes))
        for field, setting, limit in limits:
            most = int(getattr(self, field).max())
            if field == "targets" and self.distributions is not None:
                most = self.distributions.shape[2] - 1
            if limit is not None and most >= limit:
                raise ModelError(
                    f"{self.name}: {field} holds {most}, but {whose} {setting} is {limit}. "
                    f"Build it with {setting}={most + 1} or more."
                )

    def digest(self) -> str:
        """A hash of the content, whatever its integer type."""
        content = hashlib.sha256()
        for array in (self.tokens, self.positions, self.targets):
            content.update(repr(array.shape).encode())
            content.update(np.ascontiguousarray(array, dtype="<i4").data)
        if self.distributions is not None:
            content.update(np.ascontiguousarray(self.distributions, dtype="<f4").data)
        return content.hexdigest()

    def translated(self, names: Names) -> "Samples":
        """The same samples in a model's numbering. Refuses what the model has no number for."""
        changes: dict[str, Any] = {}
        if names.tokens and self.names.tokens not in ((), names.tokens):
            read = np.arange(self.tokens.shape[1]) < self.needed[:, None]
            new = self._numbers("token", self.names.tokens, names.tokens, self.tokens[read])
            changes["tokens"] = np.where(new < len(names.tokens), new, 0)[self.tokens]
        if names.classes and self.names.classes not in ((), names.classes):
            given = self.distributions
            used = self.targets[self.targets >= 0] if given is None else given.nonzero()[2]
            new = self._numbers("class", self.names.classes, names.classes, used)
            changes["targets"] = np.append(new, -1)[self.targets]
            if given is not None:
                moves = new[: given.shape[2], None] == np.arange(len(names.classes))
                changes["distributions"] = given @ moves.astype(np.float32)
        return replace(self, **changes)

    def _numbers(
        self, kind: str, own: tuple[str, ...], known: tuple[str, ...], used: Integers
    ) -> NDArray[np.int64]:
        new = numbers(own, known)
        if len(strays := used[new[used] >= len(known)]):
            raise ModelError(
                f"{self.name} has the {kind} {own[strays[0]]!r}, which is not in the model's "
                f"vocabulary ({' '.join(known[:30])}{' ...' * (len(known) > 30)}). Train with one "
                "vocabulary that covers all the data."
            )
        return new


def check_data(
    data: SequenceData,
    *,
    vocab_size: int | None = None,
    num_classes: int | None = None,
    name: str = "data",
) -> None:
    """Check data as `train` and `evaluate` do, with no model.

    Args:
        vocab_size: tokens must lie below it.
        num_classes: so must the targets.
        name: what a message calls the data.

    Raises:
        ModelError: naming the array, and the first row at fault.
    """
    samples_of(data, name).require_within(vocab_size, num_classes, "the")


def samples_of(data: SequenceData, name: str) -> Samples:
    """Refuse data that breaks the protocol, naming the first row at fault."""
    tokens, positions, targets = (
        _array(data, field, 2, name) for field in ("tokens", "positions", "targets")
    )
    lengths = _array(data, "lengths", 1, name)
    if not (len(tokens) == len(lengths) == len(positions) and positions.shape == targets.shape[:2]):
        raise ModelError(
            f"{name}: the shapes disagree. Wanted tokens [N, T], lengths [N], positions and "
            f"targets [N, Q]; got {tokens.shape}, {lengths.shape}, {positions.shape} and "
            f"{targets.shape}."
        )
    last = positions.max(axis=1).astype(np.int64)
    distributions, improper = None, np.zeros(len(tokens), bool)
    if targets.ndim == 3:
        scored = positions >= 0
        distributions = np.where(scored[..., None], targets, 0).astype(np.float32)
        proper = np.abs(distributions.sum(axis=2) - scored) <= _SUM_TOLERANCE
        improper = ~(proper & (distributions >= 0).all(axis=2)).all(axis=1)
        targets = np.where(scored, distributions.argmax(axis=2), -1)
    elif (ignored := targets == _IGNORED).any():
        targets = np.where(ignored, -1, targets)
    faults = {
        "has probabilities that are negative or do not sum to 1": improper,
        "has a negative token; pad with a token of the vocabulary": tokens.min(axis=1) < 0,
        "has a length beyond the width of tokens": lengths > tokens.shape[1],
        "has a position at or beyond its length": last >= lengths,
        "has a position below -1": positions.min(axis=1) < -1,
        "has a target below -1; mark an unscored one with -1 or -100": targets.min(axis=1) < -1,
        "has a target where its position is -1": ((positions < 0) & (targets >= 0)).any(axis=1),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise ModelError(f"{name}: row {rows.argmax()} {fault}.")
    names = names_in(data, name)
    classes = int(targets.max()) + 1 if distributions is None else distributions.shape[2]
    for kind, known, count in zip(
        ("token", "class"), names, (int(tokens.max()) + 1, classes), strict=True
    ):
        if known and count > len(known):
            raise ModelError(f"{name}: {kind}_names has no name for the {kind} {count - 1}.")
    needed = np.maximum(last + 1, 1)
    return Samples(tokens, positions, targets, needed, name, distributions, names)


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
    if field == "targets" and array.ndim == 3 and array.dtype.kind in "biuf" and array.size:
        return array
    if array.ndim != axes or array.dtype.kind not in "iu" or not array.size:
        raise ModelError(
            f"{name}: {field} must be a non-empty array of integers with {axes} axes"
            f"{', or of probabilities with 3' * (field == 'targets')}; "
            f"got {array.dtype} of shape {array.shape}."
        )
    return array
