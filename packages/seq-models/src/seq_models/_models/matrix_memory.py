"""The mixer of Mamba-2, DeltaNet and DeltaProduct: a matrix for each head, written and read."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seq_models._models.base import Pass, StateShapes, Stream
from seq_models._models.block import Mixer
from seq_models._models.cache import Cache
from seq_models._models.config import LinearRecurrentConfig
from seq_models._models.layers import LayerNorm, Linear, ShortConvolution
from seq_models._ops.dense import affine
from seq_models._ops.lookup import select_rows
from seq_models._ops.matrix_state import matrix_state
from seq_models._ops.matrix_state.chunked import CHUNK_WRITES
from seq_models._ops.matrix_state.reference import precise, unpack
from seq_models._ops.standardize import standardize


class Decay(nn.Module):
    """Mamba-2's gate exp(-rate * step), where step = softplus(x + bias), with its first weights."""

    def __init__(self, heads: int, generator: torch.Generator) -> None:
        super().__init__()
        rates, steps = torch.rand(2, 1, heads, generator=generator)
        self.log_rate = nn.Parameter((1 + 15 * rates).log())
        self.bias = nn.Parameter((1e-3 * (steps * math.log(100)).exp()).expm1().log())

    def no_weight_decay(self) -> set[str]:
        return {"log_rate", "bias"}

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """[R, ..., H] -> the step and the decay, of the same shape."""
        shape = (len(x), *[1] * (x.ndim - 2), -1)
        step = F.softplus(x + self.bias.view(shape))
        return step, (step * -self.log_rate.exp().view(shape)).exp()


class MatrixMemory(Mixer):
    """Layer normalisation, projections, a short convolution, SiLU, the recurrence, an RMS norm."""

    name = "memory"

    def __init__(self, config: LinearRecurrentConfig, generator: torch.Generator) -> None:
        super().__init__()
        self.config, self.erases = config, config.mixer == "delta"
        width, heads, inner = config.width, config.heads, config.heads * config.head_size
        packed, taps = inner * (1 + 2 * config.householders), config.conv_width
        self.norm = LayerNorm(width)
        self.qkv = Linear(width, packed, generator, bias=False)
        self.convolution = ShortConvolution(taps, packed, generator) if taps else None
        # For each head: the logits of the delta rule's betas, then the gate's input.
        gates = config.householders * self.erases + bool(config.gate)
        self.gates = Linear(width, heads * gates, generator)
        self.decay = Decay(heads, generator) if config.gate else None
        self.gain = nn.Parameter(torch.ones(1, inner))
        self.output = Linear(inner, width, generator)

    def forward(self, x: Stream, positions: Tensor | None, this: Pass) -> Tensor:
        x, cache = Stream(standardize(x.values), x.tokens), this.cache
        heads, size = self.config.heads, self.config.head_size
        qkv = torch.unflatten(self._features(x, cache), 3, (heads, -1, size))
        if self.config.unit_keys:
            q, k, v = unpack(qkv, unit=True)
            qkv = torch.cat([q[..., None, :], k, v], dim=4).to(qkv.dtype)
        strength, decay = self._strength_and_decay(x)
        state = None if cache is None else cache._get(self, "state")
        if state is None:
            state = strength.new_zeros(*qkv.shape[:2], heads, size, size)
        read, state = matrix_state(qkv, strength, decay, state, self.erases)
        if cache is not None:
            cache._set(self, "state", state)
        read = select_rows(read.flatten(3), positions)
        return affine(read, self.gain[..., None] * self.output.weight, self.output.bias)

    def state_shapes(self) -> StateShapes:
        config = self.config
        shapes: StateShapes = {(self, "state"): (config.heads, config.head_size, config.head_size)}
        if self.convolution is not None:
            shapes[self.convolution, "past"] = (config.conv_width - 1, self.qkv.weight.shape[2])
        return shapes

    def floats_per_token(self, length: int, *, training: bool) -> int:
        writes, size = self.config.householders, self.config.head_size
        of_head = (10 + 8 * writes) * size + size * size // 16
        if not self.gain.is_cpu:  # the chunked form's operands and its square matrices
            of_head += writes * (16 * size + 10 * CHUNK_WRITES + 4 * size * size // CHUNK_WRITES)
        return self.config.heads * of_head

    def _features(self, x: Stream, cache: Cache | None) -> Tensor:
        """The queries, keys and values, [R, B, T, H (1 + 2 N) D]."""
        projected = self.norm(x.values, self.qkv)
        if self.convolution is None:
            return Stream(F.silu(projected), x.tokens).rows(None)
        return self.convolution.with_silu(Stream(projected, x.tokens), cache)

    def _strength_and_decay(self, x: Stream) -> tuple[Tensor, Tensor | None]:
        """[R, B, T, H, N] and [R, B, T, H]. bf16 would round a value near 1 or 2 too coarsely."""
        rows = precise(Stream(self.norm(x.values, self.gates), x.tokens).rows(None))
        logits, negative = torch.unflatten(rows, 3, (self.config.heads, -1)), self.config.negative
        if self.decay is None:
            return (1 + negative) * logits.sigmoid(), None
        step, decay = self.decay(logits[..., -1])
        if self.erases:
            return (1 + negative) * logits[..., :-1].sigmoid(), decay
        return step[..., None], 2 * decay - 1 if negative else decay
