"""Small data and models for the tests."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from seq_models import TokenModel, build_model

VOCAB, CLASSES = 7, 4

# Awkward sizes of every architecture and position code.
OF_THE_PAPER = {
    "rope": ("transformer-52k", {"width": 24, "heads": 3, "mlp_width": 20}),
    "one-layer": ("transformer-52k", {"width": 16, "heads": 2, "layers": 1}),
    "learned": ("transformer-52k", {"width": 16, "position": "learned", "layers": 3}),
    "none": ("transformer-52k", {"width": 15, "heads": 5, "position": "none"}),
    "conv": ("conv-attention", {"width": 16, "heads": 2}),
    "deep-conv": ("conv-attention", {"width": 16, "heads": 2, "layers": 2, "position": "rope"}),
    "lstm": ("lstm-68k", {"width": 19}),
    "gru": ("lstm-68k", {"width": 19, "cell": "gru"}),
    "rnn": ("rnn-68k", {"width": 16}),
}
SMALL = OF_THE_PAPER | {
    "mamba2": ("mamba2", {"width": 16, "heads": 2, "head_size": 6, "negative": True}),
    "deltaproduct": ("deltaproduct", {"width": 16, "heads": 2, "gate": True, "negative": True}),
    "ngram": ("conv-attention", {"width": 16, "heads": 2, "layers": 2, "ngram_heads": 3}),
}


@dataclass
class Data:
    tokens: np.ndarray
    lengths: np.ndarray
    positions: np.ndarray
    targets: np.ndarray


def echo_data(count, seed=0, longest=30, queries=6):
    """Ragged rows in which the target is the token before the scored one."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(longest // 2, longest + 1, count)
    tokens = rng.integers(CLASSES, size=(count, longest))
    tokens[np.arange(longest) >= lengths[:, None]] = VOCAB - 1
    positions = lengths[:, None] - 1 - 2 * np.arange(queries)[::-1]
    targets = np.take_along_axis(tokens, positions - 1, axis=1)
    padded = np.arange(queries) >= rng.integers(queries - 2, queries + 1, count)[:, None]
    positions[padded] = targets[padded] = -1
    return Data(tokens, lengths, positions, targets)


def small(kind, seed=0, **settings):
    name, sizes = SMALL[kind]
    return build_model(name, vocab_size=VOCAB, num_classes=CLASSES, seed=seed, **sizes | settings)


def shaken(kind, **settings):
    return shake(small(kind, **settings))


def shake(model):
    """With no bias at 0 and no gain at 1, so that every parameter matters."""
    generator = torch.Generator().manual_seed(1)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.2 * torch.randn(parameter.shape, generator=generator))
    return model


class Counting(nn.Module):
    """A user's block, with dropout and with buffers that change its output as it trains."""

    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(8, 8, batch_first=True)
        self.dropout = nn.Dropout(0.2)
        self.unused = nn.Linear(2, 2)
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(8), persistent=False)

    def forward(self, x):
        centred = x - self.mean
        if self.training:
            self.calls += 1
            self.mean.lerp_(x.detach().mean(dim=(0, 1)), 0.1)
        return self.dropout(self.gru(centred)[0]) * (1 + self.calls / 100)


def users_model(seed=0):
    return TokenModel(Counting(), width=8, vocab_size=VOCAB, num_classes=CLASSES)


def tensors(data):
    return tuple(torch.from_numpy(a) for a in (data.tokens, data.positions, data.targets))


def assert_same_result(a, b):
    """Bit for bit."""
    torch.testing.assert_close(a.model.state_dict(), b.model.state_dict(), rtol=0, atol=0)
    assert a.failure == b.failure
    for ours, theirs in zip(a.stages, b.stages, strict=True):
        np.testing.assert_equal(vars(ours), vars(theirs))
