"""The classifiers' function of their weights, as training computes it, for one run or many.

The modules of transformers are the specification, and tests compare logits and every gradient
with them. At these sizes they spend most of a step in Python and draw dropout from the global
generator. This form takes its own noise, never waits for the device, and runs the last block for
[CLS] alone, the only row that the head reads. Shapes: N words, T tokens, H heads, D hidden.

Weights have the names and shapes that transformers gives them. With R runs, each has a run axis in
front, and run r owns the r-th of R equal parts of the N rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from seq_models._ops.dense import affine
from seq_models._ops.dropout import Dropout
from seq_models._ops.lookup import lookup
from seq_models._ops.standardize import EPSILON, standardize
from seq_models.hf._architectures import Layout

_NORM_EPSILON = 1e-12
# Rows that are this many times larger have the variance for which EPSILON is as small as ours.
_MAGNIFIED = (EPSILON / _NORM_EPSILON) ** 0.5


@dataclass(frozen=True)
class OneRun:
    """PyTorch's own layers, each a single operator: a small step on a CPU is mostly overhead."""

    named: Mapping[str, Tensor]

    def embed(self, name: str, tokens: Tensor, places: Tensor) -> Tensor:
        """A table's rows for tokens [N, T], plus `places`, which is shaped like a table of T."""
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


Weights = OneRun | ManyRuns


def _by_run(rows: Tensor, weight: Tensor) -> Tensor:
    """[N, ...] -> [R, N / R, ...]."""
    return torch.unflatten(rows, 0, (len(weight), -1))


Drop = Callable[[int, Tensor], Tensor]
"""Dropout on x [N, C] or [N, T, C] at a numbered site, or on x [N, H, T, C] at H sites from it."""


def no_dropout(site: int, x: Tensor) -> Tensor:
    return x


def drawn(rate: float, generator: torch.Generator) -> Drop:
    """The cheaper kind on a CPU. Its masks change with the shape of the batch."""

    def drop(site: int, x: Tensor) -> Tensor:
        return x * torch.rand(x.shape, generator=generator).ge_(rate).div_(1 - rate)

    return drop


def hashed(rate: float, keys: Tensor, sites: int, length: int, width: int) -> Drop:
    """A word's masks depend on its key [N] alone, and a replayed graph needs no generator."""
    places = torch.arange(length, device=keys.device)
    # Of all sites at once, because hashing takes many small operators.
    masks = Dropout(rate, keys % 2**31).mask(range(sites), places, max(length, width))

    def drop(site: int, x: Tensor) -> Tensor:
        cells = x.reshape(len(x), *[1] * (4 - x.ndim), *x.shape[1:])
        own = slice(site, site + cells.shape[1])
        of_row = masks.of_row[:, own, : cells.shape[2]]
        of_column = masks.of_column[:, own, : cells.shape[3]]
        return replace(masks, of_row=of_row, of_column=of_column)(cells).view(x.shape)

    return drop


# The sites of dropout outside the blocks. A block has one for each head, and two more.
_EMBEDDED, _POOLED, _FIRST_BLOCK = range(3)


@dataclass(frozen=True)
class Encoder:
    """A post-norm encoder with a classifying head, at the given weights."""

    layout: Layout
    layers: int
    heads: int
    dropout: float
    weights: Weights

    def __call__(
        self, tokens: Tensor, attended: Tensor, noise: torch.Generator | Tensor | None = None
    ) -> Tensor:
        """Logits [N, labels] for tokens [N, T], of which `attended` marks those that do not pad.

        Dropout is on only with `noise`: a CPU's generator, or an integer key [N] for each word.
        """
        rows = self._embed(tokens)
        drop = self._dropout(noise, *rows.shape[1:])
        rows = drop(_EMBEDDED, rows)
        if self.layout.projection is not None:
            rows = self.weights.linear(self.layout.projection, rows)
        attended = attended[:, None, None, :]
        for layer in range(self.layers):
            queries = rows[:, :1] if layer == self.layers - 1 else rows
            rows = self._block(layer, queries, rows, attended, drop)
        pooled = self.weights.linear(self.layout.pooler, rows[:, 0])
        pooled = pooled.tanh() if self.layout.tanh_pooler else pooled.relu()
        return self.weights.linear("classifier", drop(_POOLED, pooled))

    def _embed(self, tokens: Tensor) -> Tensor:
        prefix, named = self.layout.embeddings, self.weights.named
        places = named[prefix + "position_embeddings.weight"][..., : tokens.shape[1], :]
        if self.layout.token_types:
            places = places + named[prefix + "token_type_embeddings.weight"][..., :1, :]
        rows = self.weights.embed(prefix + "word_embeddings", tokens, places)
        return self.weights.norm(prefix + "LayerNorm", rows)

    def _dropout(self, noise: torch.Generator | Tensor | None, length: int, width: int) -> Drop:
        if noise is None or not self.dropout:
            return no_dropout
        if isinstance(noise, torch.Generator):
            return drawn(self.dropout, noise)
        return hashed(self.dropout, noise, self._first_site(self.layers), length, width)

    def _first_site(self, layer: int) -> int:
        return _FIRST_BLOCK + layer * (self.heads + 2)

    def _block(
        self, layer: int, queries: Tensor, rows: Tensor, attended: Tensor, drop: Drop
    ) -> Tensor:
        prefix, names = self.layout.layer.format(layer), self.layout.block
        linear, norm = self.weights.linear, self.weights.norm
        site = self._first_site(layer)
        query = self._heads(prefix + names.query, queries)
        key, value = self._heads(prefix + names.key, rows), self._heads(prefix + names.value, rows)
        # A GPU's attention kernels work in tiles of many queries, which [CLS] alone would not fill.
        if drop is no_dropout and not (query.is_cuda and query.shape[2] == 1):
            mixed = functional.scaled_dot_product_attention(query, key, value, attended)
        else:
            scores = (query * query.shape[-1] ** -0.5) @ key.transpose(2, 3)
            mixed = drop(site + 2, scores.where(attended, -torch.inf).softmax(-1)) @ value
        change = linear(prefix + names.attention_out, mixed.transpose(1, 2).flatten(2))
        if self.layout.attention_out_dropout:
            change = drop(site, change)
        rows = norm(prefix + names.attention_norm, queries + change)
        wide = functional.gelu(linear(prefix + names.expand, rows), approximate=self.layout.gelu)
        change = linear(prefix + names.contract, wide)
        if self.layout.feed_forward_dropout:
            change = drop(site + 1, change)
        return norm(prefix + names.output_norm, rows + change)

    def _heads(self, name: str, rows: Tensor) -> Tensor:
        """[N, T, D] -> [N, H, T, D / H]."""
        return self.weights.linear(name, rows).view(*rows.shape[:2], self.heads, -1).transpose(1, 2)
