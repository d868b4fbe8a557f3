"""Causal self-attention, with an optional short convolution on queries, keys and values."""

import torch
from torch import Tensor

from seq_models._models.base import Pass, Stream
from seq_models._models.block import Block, Mixer
from seq_models._models.cache import Cache
from seq_models._models.config import TransformerConfig
from seq_models._models.layers import LayerNorm, Linear, ShortConvolution
from seq_models._ops import block as fused
from seq_models._ops.attention import attention, sdpa
from seq_models._ops.attention.by_token import token_shares
from seq_models._ops.attention.reference import attention_weights, rotate
from seq_models._ops.dense import affine
from seq_models._ops.simd import supports
from seq_models._ops.standardize import standardize

ROPE_BASE = 10_000.0


class Projection(Linear):
    """The queries, the keys or the values."""

    def __init__(self, config: TransformerConfig, generator: torch.Generator) -> None:
        super().__init__(config.width, config.width, generator)
        taps = config.conv_width
        self.convolution = ShortConvolution(taps, config.width, generator) if taps else None


def _bias(layer: Linear) -> Tensor:
    assert layer.bias is not None
    return layer.bias


class SelfAttention(Mixer):
    """Layer normalisation, then multi-head attention, for the rows that are asked for."""

    name = "attention"

    def __init__(self, config: TransformerConfig, sites: range, generator: torch.Generator) -> None:
        super().__init__()
        self.config, self.heads, self.sites = config, config.heads, sites
        self.rope_base = ROPE_BASE if config.position == "rope" else None
        self.norm = LayerNorm(config.width)
        self.query = Projection(config, generator)
        self.key = Projection(config, generator)
        self.value = Projection(config, generator)
        self.output = Linear(config.width, config.width, generator)

    def forward(self, x: Stream, positions: Tensor | None, this: Pass) -> Tensor:
        x = Stream(standardize(x.values), x.tokens)
        if positions is None and this.is_plain and (out := self._by_token(x)) is not None:
            return out
        q = self._project(self.query, x, positions, this.cache)
        k = self._project(self.key, x, None, this.cache)
        v = self._project(self.value, x, None, this.cache)
        if this.weights is not None:
            this.weights.append(attention_weights(q, k, positions, self.rope_base))
        if this.cache is not None:
            mixed = self._mix_with_past(q, k, v, positions, this.cache)
        else:
            mask = this.mask(self.sites, q, positions, columns=k.shape[2])
            mixed = attention(q, k, v, positions, self.rope_base, mask)
        return affine(mixed.flatten(-2), self.output.weight, self.output.bias)

    def whole_block(
        self, x: Stream, positions: Tensor | None, this: Pass, block: Block
    ) -> Tensor | None:
        plain = this.cache is None and this.weights is None and self.key.convolution is None
        if not (plain and fused.covers(x.values, self.heads)):
            return None
        rows, qkv = x.rows(None), (self.query, self.key, self.value)
        weight = torch.cat([layer.weight for layer in qkv], dim=2)
        bias = torch.cat([_bias(layer) for layer in qkv], dim=1)
        return fused.block(
            *(rows, positions, self.heads, self.rope_base),
            this.mask(self.sites, rows, positions, rows.shape[2]),
            this.mask(range(block.site, block.site + 1), rows, positions, rows.shape[3]),
            *self.norm.folded(weight, bias),
            *(self.output.weight, _bias(self.output)),
            *block.norm.folded(block.up.weight, block.up.bias),
            *(block.down.weight, _bias(block.down)),
        )

    def floats_per_token(self, length: int, *, training: bool) -> int:
        keeps_weights = training and self.config.dropout and not self.norm.weight.is_cpu
        return 8 * self.config.width + (4 * self.heads * length if keeps_weights else 0)

    def floats_cached_per_token(self) -> int:
        return 4 * self.config.width

    def _by_token(self, x: Stream) -> Tensor | None:
        """The whole layer from tables of V rows, where that applies."""
        if x.tokens is None or self.key.convolution is not None or not supports(x.values):
            return None
        layers = (self.query, self.key, self.value)
        q, k, v = (self.norm(x.values, layer).unflatten(2, (self.heads, -1)) for layer in layers)
        shares = token_shares(q, k, x.tokens, self.rope_base)
        if shares is None:
            return None
        output = torch.unflatten(self.output.weight, 1, (self.heads, -1))
        written = (v.transpose(1, 2) @ output).transpose(1, 2)  # by each token, through each head
        return affine(shares.flatten(3), written.flatten(1, 2), self.output.bias)

    def _project(
        self, layer: Projection, x: Stream, positions: Tensor | None, cache: Cache | None
    ) -> Tensor:
        """[R, B, Q, H, D], from as few rows of x as will do."""
        rows: Tensor
        if layer.convolution is not None:
            rows = layer.convolution(Stream(self.norm(x.values, layer), x.tokens), positions, cache)
        elif x.tokens is not None:
            rows = Stream(self.norm(x.values, layer), x.tokens).rows(positions)
        else:
            rows = self.norm(x.rows(positions), layer)
        return rows.view(*rows.shape[:3], self.heads, -1)

    def _mix_with_past(
        self, q: Tensor, k: Tensor, v: Tensor, positions: Tensor | None, cache: Cache
    ) -> Tensor:
        new = torch.arange(cache.length, cache.length + k.shape[2], device=k.device)
        rows = new.expand(q.shape[:3]) if positions is None else positions + cache.length
        keys = cache._append(self, "keys", rotate(k, new, self.rope_base))
        values = cache._append(self, "values", v)
        if not cache.length:
            return attention(q, k, v, positions, self.rope_base)
        return sdpa.attend(rotate(q, rows, self.rope_base), keys, values, rows)
