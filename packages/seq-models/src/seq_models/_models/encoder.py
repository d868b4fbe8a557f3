"""The classifiers' function of their weights, as training computes it.

The modules of transformers are the specification, and tests compare logits and every gradient
with them. At these sizes they spend most of a step in Python and draw dropout from the global
generator. This form takes its own generator, and runs the last block for [CLS] alone, the only row
that the head reads. Shapes: B words, T tokens, H heads, D hidden.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from seq_models._models.encoder_layouts import Layout

_PAD = 0
_NORM_EPSILON = 1e-12


@dataclass(frozen=True)
class Encoder:
    """A classifier at the given weights. Dropout is on only with a generator."""

    layout: Layout
    layers: int
    heads: int
    dropout: float
    weights: Mapping[str, Tensor]
    generator: torch.Generator | None = None

    def __call__(self, tokens: Tensor) -> Tensor:
        """[B, T] right-padded tokens -> [B, labels] logits."""
        rows = self._embed(tokens)
        attended = (tokens != _PAD)[:, None, None, :]
        for layer in range(self.layers):
            queries = rows[:, :1] if layer == self.layers - 1 else rows
            rows = self._block(self.layout.layer.format(layer), queries, rows, attended)
        pooled = self._linear(self.layout.pooler, rows[:, 0])
        pooled = pooled.tanh() if self.layout.tanh_pooler else pooled.relu()
        return self._linear("classifier", self._dropout(pooled))

    @property
    def _drops(self) -> bool:
        return self.generator is not None and self.dropout > 0

    def _embed(self, tokens: Tensor) -> Tensor:
        prefix = self.layout.embeddings
        places = self.weights[prefix + "position_embeddings.weight"][: tokens.shape[1]]
        if self.layout.token_types:
            places = places + self.weights[prefix + "token_type_embeddings.weight"][0]
        rows = functional.embedding(tokens, self.weights[prefix + "word_embeddings.weight"], _PAD)
        rows = self._dropout(self._norm(prefix + "LayerNorm", rows + places))
        projection = self.layout.projection
        return rows if projection is None else self._linear(projection, rows)

    def _block(self, prefix: str, queries: Tensor, rows: Tensor, attended: Tensor) -> Tensor:
        names = self.layout.block
        mixed = self._attend(
            self._heads(prefix + names.query, queries),
            self._heads(prefix + names.key, rows),
            self._heads(prefix + names.value, rows),
            attended,
        )
        change = self._linear(prefix + names.attention_out, mixed.transpose(1, 2).flatten(2))
        if self.layout.attention_out_dropout:
            change = self._dropout(change)
        rows = self._norm(prefix + names.attention_norm, queries + change)
        wide = self._linear(prefix + names.expand, rows)
        wide = functional.gelu(wide, approximate=self.layout.gelu)
        change = self._linear(prefix + names.contract, wide)
        if self.layout.feed_forward_dropout:
            change = self._dropout(change)
        return self._norm(prefix + names.output_norm, rows + change)

    def _heads(self, name: str, rows: Tensor) -> Tensor:
        """[B, T, D] -> [B, H, T, D / H]."""
        return self._linear(name, rows).view(*rows.shape[:2], self.heads, -1).transpose(1, 2)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, attended: Tensor) -> Tensor:
        if not self._drops:
            return functional.scaled_dot_product_attention(query, key, value, attended)
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(2, 3)
        return self._dropout(scores.where(attended, -torch.inf).softmax(-1)) @ value

    def _linear(self, name: str, rows: Tensor) -> Tensor:
        return functional.linear(rows, self.weights[name + ".weight"], self.weights[name + ".bias"])

    def _norm(self, name: str, rows: Tensor) -> Tensor:
        scale, shift = self.weights[name + ".weight"], self.weights[name + ".bias"]
        return functional.layer_norm(rows, scale.shape, scale, shift, _NORM_EPSILON)

    def _dropout(self, rows: Tensor) -> Tensor:
        if not self._drops:
            return rows
        rate = self.dropout
        draws = torch.rand(rows.shape, generator=self.generator, device=rows.device)
        return rows * draws.ge_(rate).div_(1 - rate)
