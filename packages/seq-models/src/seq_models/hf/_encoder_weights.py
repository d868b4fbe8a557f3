"""The layers of an encoder that hold weights: those of one run, and those of R runs at once.

Weights have the names and shapes that transformers gives them. Rows are [N, ..., C]. With R runs,
each weight has a run axis in front, and run r owns the r-th of R equal parts of the N rows.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from seq_models._ops.dense import affine
from seq_models._ops.lookup import lookup
from seq_models._ops.standardize import EPSILON, standardize

_NORM_EPSILON = 1e-12
# Rows that are this many times larger have the variance for which EPSILON is as small as ours.
_MAGNIFIED = (EPSILON / _NORM_EPSILON) ** 0.5


class Weights(Protocol):
    @property
    def named(self) -> Mapping[str, Tensor]: ...

    def embed(self, name: str, tokens: Tensor, places: Tensor) -> Tensor:
        """A table's rows for tokens [N, T], plus `places`, which is shaped like a table of T."""

    def linear(self, name: str, rows: Tensor) -> Tensor: ...

    def norm(self, name: str, rows: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class OneRun:
    """PyTorch's own layers, each a single operator: a small step on a CPU is mostly overhead."""

    named: Mapping[str, Tensor]

    def embed(self, name: str, tokens: Tensor, places: Tensor) -> Tensor:
        return functional.embedding(tokens, self.named[name + ".weight"]) + places

    def linear(self, name: str, rows: Tensor) -> Tensor:
        return functional.linear(rows, self.named[name + ".weight"], self.named[name + ".bias"])

    def norm(self, name: str, rows: Tensor) -> Tensor:
        scale, shift = self.named[name + ".weight"], self.named[name + ".bias"]
        return functional.layer_norm(rows, scale.shape, scale, shift, _NORM_EPSILON)


@dataclass(frozen=True)
class ManyRuns:
    """As many launches for R runs as for one."""

    named: Mapping[str, Tensor]

    def embed(self, name: str, tokens: Tensor, places: Tensor) -> Tensor:
        table = self.named[name + ".weight"]
        return (lookup(table, _by_run(tokens, table)) + places[:, None]).flatten(0, 1)

    def linear(self, name: str, rows: Tensor) -> Tensor:
        weight, bias = self.named[name + ".weight"], self.named[name + ".bias"]
        return affine(_by_run(rows, weight), weight.mT, bias).flatten(0, 1)

    def norm(self, name: str, rows: Tensor) -> Tensor:
        scale, shift = self.named[name + ".weight"], self.named[name + ".bias"]
        standard = standardize(rows * _MAGNIFIED).reshape(len(scale), -1, rows.shape[-1])
        return torch.addcmul(shift[:, None], standard, scale[:, None]).view(rows.shape)


def _by_run(rows: Tensor, weight: Tensor) -> Tensor:
    """[N, ...] -> [R, N / R, ...]."""
    return torch.unflatten(rows, 0, (len(weight), -1))
