"""The LSTM, the GRU and the Elman RNN."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seq_models._models.base import Pass, RunModel, StateShapes, Stream, generator_of
from seq_models._models.cache import Cache
from seq_models._models.config import RecurrentConfig
from seq_models._models.layers import Linear, normal
from seq_models._ops.dense import affine
from seq_models._ops.lookup import select_rows
from seq_models._ops.recurrence import recurrence
from seq_models._ops.threads import one_thread

_GATES = {"rnn": 1, "gru": 3, "lstm": 4}


class RecurrentLayer(nn.Module):
    """One layer, with torch's parameters for its cell: both biases, as the paper counts."""

    def __init__(self, config: RecurrentConfig, generator: torch.Generator) -> None:
        super().__init__()
        self.kind = config.cell
        width, gates = config.width, config.width * _GATES[config.cell]
        self.weight_ih = normal(generator, (2 / (width + gates)) ** 0.5, gates, width)
        with one_thread():  # the rounding of a QR factorisation follows the number of threads
            orthogonal = nn.init.orthogonal_(torch.empty(gates, width), generator=generator)
        self.weight_hh = nn.Parameter(orthogonal[None])
        self.bias_ih = nn.Parameter(torch.zeros(1, gates))
        self.bias_hh = nn.Parameter(torch.zeros(1, gates))

    def forward(self, x: Tensor, tokens: Tensor | None, cache: Cache | None) -> Tensor:
        """Rows x [R, B, T, H], or a table x [R, V, H] with tokens [R, B, T] -> [R, B, T, H]."""
        inputs = self._inputs(x)
        hidden = cell = None
        if cache is not None:
            hidden, cell = cache._get(self, "hidden"), cache._get(self, "cell")
        if hidden is None:
            runs, batch = (x if tokens is None else tokens).shape[:2]
            hidden = self.weight_hh.new_zeros(runs, batch, x.shape[-1])
            cell = torch.zeros_like(hidden) if self.kind == "lstm" else None
        outputs, hidden, cell = recurrence(inputs, tokens, self.weight_hh, hidden, cell)
        if cache is not None:
            cache._set(self, "hidden", hidden)
            if cell is not None:
                cache._set(self, "cell", cell)
        return outputs

    def _inputs(self, x: Tensor) -> Tensor:
        if self.kind != "gru":
            return affine(x, self.weight_ih.mT, self.bias_ih + self.bias_hh)
        # The candidate's recurrent bias lies inside the reset gate, so it gets columns of its own.
        width = x.shape[-1]
        (gates, new), (of_gates, of_new) = (
            torch.split(p, 2 * width, 1) for p in (self.weight_ih, self.bias_ih)
        )
        weight = torch.cat([gates, torch.zeros_like(new), new], dim=1)
        bias = torch.cat([F.pad(of_gates, (0, width)) + self.bias_hh, of_new], dim=1)
        return affine(x, weight.mT, bias)


class Recurrent(RunModel):
    """An embedding, a stack of LSTM, GRU or Elman layers, and a head without bias.

    Call it as `model(tokens, positions)`: [B, T] and [B, Q] -> [B, Q, classes].

    Args:
        config: its sizes.
        seed: decides the first weights, as in `build_model`.
    """

    config: RecurrentConfig

    def __init__(self, config: RecurrentConfig, *, seed: int | None = None) -> None:
        super().__init__()
        generator = generator_of(seed)
        self.config = config
        self.embedding = normal(generator, 1.0, config.vocab_size, config.width)
        self.layers = nn.ModuleList(RecurrentLayer(config, generator) for _ in range(config.layers))
        self.head = Linear(config.width, config.num_classes, generator, bias=False)

    def _logits(self, tokens: Tensor, positions: Tensor | None, this: Pass) -> Tensor:
        first, *others = self.layers
        # The first layer projects the V rows of the embedding, not the B T tokens.
        x = first(self.embedding, tokens, this.cache)
        this.note(Stream(self.embedding, tokens))
        this.note(Stream(x))
        for site, layer in enumerate(others, start=1):
            x = layer(this.drop(site, x, None), None, this.cache)
            this.note(Stream(x))
        logits: Tensor = self.head(this.drop(0, select_rows(x, positions), positions))
        return logits

    def _state_shapes(self) -> StateShapes:
        names = ("hidden", "cell") if self.config.cell == "lstm" else ("hidden",)
        return {(layer, name): (self.config.width,) for layer in self.layers for name in names}

    def _floats_per_token(self, length: int, *, training: bool) -> int:
        per_layer = self.config.width * (6 if self.config.cell == "rnn" else 16)
        return per_layer * self.config.layers if training else per_layer // 2
