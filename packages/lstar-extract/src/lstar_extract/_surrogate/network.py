"""The surrogate network: one recurrent layer under the model's own frozen classifier.

This is the deterministic continuous-state automaton (DCSA) of Zhang, Wei and Sun (2024).
Shapes: B words, T symbols, H hidden units, R representation units, C classes.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

_LAYERS = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}
_WIDEST_COPY = 128
_NARROW_WIDTH = 64


class SurrogateNetwork(nn.Module):
    """A state is [B, H], or [B, 2H] for an LSTM: its output, then its memory."""

    head_weight: Tensor
    head_bias: Tensor

    def __init__(
        self,
        cell: str,
        num_symbols: int,
        head: tuple[NDArray[np.float32], NDArray[np.float32]],
        *,
        width: int | None,
        bounded: bool,
        generator: torch.Generator,
    ) -> None:
        """`head` is weight [C, R] and bias [C]; `bounded` says that Rep(x) lies in [-1, 1]."""
        super().__init__()
        size = head[0].shape[1]
        self.width = width = width or (size if size <= _WIDEST_COPY else _NARROW_WIDTH)
        # Built without storage, so that torch's own initialisation draws no global randomness.
        with torch.device("meta"):
            self.embedding = nn.Parameter(torch.empty(num_symbols, width))
            self.origin = nn.Parameter(torch.empty(width * (2 if cell == "lstm" else 1)))
            self.layer = _LAYERS[cell](width, width, batch_first=True)
            # A tanh state cannot reach a ReLU output, nor one of another size.
            self.projection = nn.Identity() if bounded and width == size else nn.Linear(width, size)
        self.to_empty(device="cpu").float()
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(width**-0.5), width**-0.5, generator=generator)
        nn.init.normal_(self.embedding, generator=generator)
        self.register_buffer("head_weight", torch.tensor(head[0], dtype=torch.float32))
        self.register_buffer("head_bias", torch.tensor(head[1], dtype=torch.float32))

    def start(self, count: int) -> Tensor:
        """The learned start state, `count` times."""
        return self.origin.tanh().expand(count, -1)

    def step(self, state: Tensor, symbols: Tensor) -> Tensor:
        """The states after one more symbol each, [B]."""
        _, last = self._run(state, symbols[:, None])
        return torch.cat(last, dim=-1)[0] if isinstance(last, tuple) else last[0]

    def output(self, state: Tensor) -> Tensor:
        """The logits of each state, [B, C]."""
        return self.head(self.projection(state[:, : self.width]))

    def head(self, representation: Tensor) -> Tensor:
        """The frozen classifier, [B, R] to [B, C]."""
        return nn.functional.linear(representation, self.head_weight, self.head_bias)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        """State(x) in the model's representation space, [B, R], for right-padded words [B, T]."""
        start = self.start(len(tokens))
        hidden = start[:, : self.width]
        if tokens.shape[1]:
            every, _ = self._run(start, tokens)
            last = every[torch.arange(len(tokens)), lengths - 1]
            hidden = last if lengths.all() else torch.where(lengths[:, None] > 0, last, hidden)
        state: Tensor = self.projection(hidden)
        return state

    def _run(self, state: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor | tuple[Tensor, ...]]:
        parts = tuple(part.contiguous() for part in state[None].split(self.width, dim=-1))
        inputs = nn.functional.embedding(tokens, self.embedding)
        every, last = self.layer(inputs, parts if len(parts) > 1 else parts[0])
        return every, last
