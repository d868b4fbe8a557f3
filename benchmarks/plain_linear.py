"""Mamba-2, DeltaNet and DeltaProduct written the ordinary way: the chunked form in PyTorch."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from seq_models import LinearRecurrentConfig

# Unit queries [B, T, H, D], unit keys and values [B, T, N, H, D] and gates [B, T, N, H] to the
# outputs [B, T, H, D].
Scan = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def _chunks(x: Tensor, size: int) -> Tensor:
    """[B, T, ..., H, D] -> [B, H, chunks, the rows of `size` tokens, D]."""
    x = x.movedim(-2, 1)
    x = F.pad(x, (0, 0) * (x.ndim - 3) + (0, -x.shape[2] % size))
    return x.reshape(*x.shape[:2], x.shape[2] // size, -1, x.shape[-1])


def ssd(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, size: int) -> Tensor:
    """Mamba-2's scan, as in Dao and Gu (2024)."""
    length = q.shape[1]
    q, k, v, logs = (_chunks(x, size) for x in (q, k, v, log_decay[..., None]))
    logs = logs.cumsum(3)
    future = q.new_full((size, size), -torch.inf).triu(1)
    within = (q @ k.mT * (logs - logs.mT + future).exp()) @ v
    added = (k * (logs[..., -1:, :] - logs).exp()).mT @ v
    state, states = torch.zeros_like(added[:, :, 0]), []
    for kept, new in zip(logs[..., -1:, :].exp().unbind(2), added.unbind(2), strict=True):
        states.append(state)
        state = kept * state + new
    out = within + (q * logs.exp()) @ torch.stack(states, dim=2)
    return out.flatten(2, 3)[:, :, :length].transpose(1, 2)


def delta_rule(q: Tensor, k: Tensor, v: Tensor, beta: Tensor, size: int) -> Tensor:
    """DeltaNet's scan, as in Yang et al. (2024). A token reads after the last of its N writes."""
    length, writes = k.shape[1:3]
    q, k, v, beta = (_chunks(x, size) for x in (q, k, v, beta[..., None]))
    scaled = beta * k
    sides = torch.cat([beta * v, scaled], dim=-1).float()
    solved = torch.linalg.solve_triangular(
        (scaled @ k.mT).float(), sides, upper=False, unitriangular=True
    )
    seen = q.new_ones(size, size).tril().repeat_interleave(writes, dim=1)
    state, outputs = q.new_zeros(*q.shape[:2], q.shape[-1], q.shape[-1]), []
    parts = (q, k, q @ k.mT * seen, *solved.chunk(2, dim=-1))
    for query, key, scores, fresh, recall in zip(*(x.unbind(2) for x in parts), strict=True):
        written = fresh - recall @ state
        outputs.append(query @ state + scores @ written)
        state = state + key.mT @ written
    return torch.cat(outputs, dim=2)[:, :, :length].transpose(1, 2)


class PlainLinearBlock(nn.Module):
    """Projections, a short convolution, SiLU, the scan and an RMS norm, then an MLP."""

    def __init__(self, config: LinearRecurrentConfig, scan: Scan) -> None:
        super().__init__()
        self.config, self.scan = config, scan
        width, inner = config.width, config.heads * config.head_size
        packed = inner * (1 + 2 * config.householders)
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, packed, bias=False)
        self.convolution = nn.Conv2d(
            packed, packed, (1, config.conv_width), groups=packed, bias=False
        )
        self.gates = nn.Linear(width, config.householders * config.heads)
        self.log_rate = nn.Parameter(torch.zeros(config.heads)) if config.gate else None
        self.read_norm = nn.RMSNorm(config.head_size, eps=1e-5)
        self.output = nn.Linear(inner, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, config.mlp_width),
            nn.GELU(),
            nn.Linear(config.mlp_width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        config, normed = self.config, self.norm(x)
        writes = config.householders
        # As an image with its channels last, which is several times as fast as `nn.Conv1d`.
        image = F.pad(self.qkv(normed), (0, 0, config.conv_width - 1, 0))[:, None]
        qkv = F.silu(self.convolution(image.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1))
        heads = torch.unflatten(qkv, 2, (-1, config.heads, config.head_size))
        q, k, v = torch.split(heads, [1, writes, writes], dim=2)
        gates = self.gates(normed).unflatten(2, (writes, -1))
        if self.log_rate is None:
            q, k, gates = F.normalize(q, dim=-1), F.normalize(k, dim=-1), gates.sigmoid()
        else:
            steps = F.softplus(gates - 4)
            v, gates = v * steps[..., None], -steps * self.log_rate.exp()
        read = self.scan(q.squeeze(2), k, v, gates)
        x = x + self.output(self.read_norm(read.float()).flatten(2))
        out: Tensor = x + self.mlp(x)
        return out


def plain_scan(config: LinearRecurrentConfig, chunk: int) -> Scan:
    """A preset's scan, in chunks of so many tokens."""
    return partial(ssd if config.mixer == "mamba2" else delta_rule, size=chunk)


def plain_linear(config: LinearRecurrentConfig, scan: Scan) -> nn.Module:
    """A preset's model around this scan: [B, T] -> [B, T, classes]."""
    return nn.Sequential(
        nn.Embedding(config.vocab_size, config.width),
        *(PlainLinearBlock(config, scan) for _ in range(config.layers)),
        nn.LayerNorm(config.width),
        nn.Linear(config.width, config.num_classes),
    )
