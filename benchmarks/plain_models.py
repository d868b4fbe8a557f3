"""The built-in models written the ordinary way: the peers of the training benchmarks."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def _mlp(width: int, hidden: int) -> nn.Module:
    layers = nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
    return nn.Sequential(*layers)


class PlainBlock(nn.Module):
    """Pre-norm attention with RoPE through `scaled_dot_product_attention`, then an MLP."""

    def __init__(self, width: int, heads: int, mlp_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.output = nn.Linear(width, width)
        self.mlp = _mlp(width, mlp_width)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        def rotate(rows: Tensor) -> Tensor:
            low, high = rows.chunk(2, dim=-1)
            turned = torch.cat([low * cos - high * sin, low * sin + high * cos], dim=-1)
            return turned.to(rows.dtype)

        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True)
        x = x + self.output(mixed.transpose(1, 2).flatten(2))
        out: Tensor = x + self.mlp(x)
        return out


class PlainTransformer(nn.Module):
    """By default transformer-52k: [B, T] -> [B, T, classes]."""

    cos: Tensor
    sin: Tensor

    def __init__(self, width: int = 64, layers: int = 2, heads: int = 4, mlp_width: int = 64):
        super().__init__()
        self.embedding = nn.Embedding(13, width)
        self.blocks = nn.ModuleList(PlainBlock(width, heads, mlp_width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, 5)
        size = width // heads
        angles = torch.arange(2048)[:, None] * 10_000.0 ** -(torch.arange(0, size, 2) / size)
        self.register_buffer("cos", angles.cos(), persistent=False)
        self.register_buffer("sin", angles.sin(), persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        x, length = self.embedding(tokens), tokens.shape[1]
        for block in self.blocks:
            x = block(x, self.cos[:length], self.sin[:length])
        logits: Tensor = self.head(self.norm(x))
        return logits


class PlainMixerBlock(nn.Module):
    """A user's mixer after a layer normalisation, then an MLP."""

    def __init__(self, mixer: nn.Module, width: int) -> None:
        super().__init__()
        self.mixer = nn.Sequential(nn.LayerNorm(width), mixer)
        self.mlp = _mlp(width, width)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        x = x + self.mixer(x)
        out: Tensor = x + self.mlp(x)
        return out


def plain_decoder(
    mixers: Sequence[str | Callable[[int], nn.Module]], width: int, vocab_size: int, classes: int
) -> nn.Module:
    """What `build_model("decoder")` makes of "attention" and a user's mixers."""
    model = PlainTransformer(width, len(mixers), mlp_width=width)
    model.embedding, model.head = nn.Embedding(vocab_size, width), nn.Linear(width, classes)
    for index, mixer in enumerate(mixers):
        if callable(mixer):
            model.blocks[index] = PlainMixerBlock(mixer(width), width)
    return model


class PlainRecurrent(nn.Module):
    """By default lstm-531k: [B, T] -> [B, T, classes]."""

    def __init__(self, width: int = 256, layers: int = 1, cell: str = "lstm") -> None:
        super().__init__()
        self.embedding = nn.Embedding(13, width)
        kind = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}[cell]
        self.layers = kind(width, width, layers, batch_first=True)
        self.head = nn.Linear(width, 5, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layers(self.embedding(tokens))[0])
        return logits


def plain_step(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    tokens: Tensor,
    positions: Tensor,
    targets: Tensor,
) -> Tensor:
    """Forward, the loss at the scored positions, backward, clipping at 1, and the update."""
    logits = model(tokens).take_along_dim(positions.clamp(min=0)[..., None], dim=1)
    return update(model, optimizer, logits, targets)


def update(
    model: nn.Module, optimizer: torch.optim.Optimizer, logits: Tensor, targets: Tensor
) -> Tensor:
    """The rest of a step, from the logits at the scored positions."""
    loss = F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=-1)
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return loss.detach()
