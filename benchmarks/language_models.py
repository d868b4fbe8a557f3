"""Language models to extract from: hidden Markov models, and networks trained on their words."""

import runpy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.weighted_lstar import Floats
from dfa_core import Word
from lstar_extract import TorchLanguageModel

TARGETS = runpy.run_path(
    str(Path(__file__).parents[1] / "packages/lstar-extract/tests/probabilistic_targets.py")
)
_WIDTH, _STEPS, _BATCH, _LENGTH = 32, 400, 64, 32


@dataclass(frozen=True)
class Subject:
    """`model` answers a batch, and `one` is the quickest way to answer a single prefix."""

    name: str
    alphabet: Word
    model: Callable[[list[Word]], Floats]
    one: Callable[[Word], Floats]


def hidden_markov(seed: int) -> Iterator[Subject]:
    """Each row of the transitions and emissions is drawn from a symmetric Dirichlet."""
    for concentration in 0.1, 0.3:
        for states, symbols in (5, 4), (10, 6), (20, 10):
            model = TARGETS["HiddenMarkov"](states, symbols, seed, concentration)
            name = f"HMM, {states} states, {symbols} symbols, Dirichlet {concentration}"
            yield Subject(name, model.alphabet, model, _filter(model))


def networks(seed: int) -> Iterator[Subject]:
    """Each is trained for a few seconds on words from a hidden Markov model."""
    source = TARGETS["HiddenMarkov"](10, 6, seed, 0.1)
    for name, kind in ("LSTM", _Lstm), ("Transformer", _Transformer):
        torch.manual_seed(seed)
        yield _subject(name, _trained(kind(), source, seed), source.alphabet)


def _filter(model: Any) -> Callable[[Word], Floats]:
    steps = {s: model.emissions[:, [i]] * model.moves for i, s in enumerate(model.alphabet)}

    def one(word: Word) -> Floats:
        belief = model.first
        for symbol in word:
            belief = belief @ steps[symbol]
        return np.asarray(belief @ model.emissions / belief.sum())

    return one


def _subject(name: str, module: nn.Module, alphabet: Word) -> Subject:
    mark, number = len(alphabet), {symbol: i for i, symbol in enumerate(alphabet)}

    def one(word: Word) -> Floats:
        with torch.no_grad():
            logits = module(torch.tensor([[mark, *map(number.__getitem__, word)]]))
        return np.asarray(logits[0, -1].double().softmax(0).numpy())

    return Subject(name, alphabet, TorchLanguageModel(module, alphabet, start=mark, end=mark), one)


def _trained(module: nn.Module, source: Any, seed: int) -> nn.Module:
    rng, mark = np.random.default_rng(seed), len(source.alphabet)
    optimiser = torch.optim.Adam(module.parameters(), 5e-3)

    def draw(rows: Floats) -> Any:
        return (rows.cumsum(axis=1)[:, :-1] < rng.random((len(rows), 1))).sum(axis=1)

    for _ in range(_STEPS):
        states, columns = draw(np.tile(source.first, (_BATCH, 1))), [np.full(_BATCH, mark)]
        for _ in range(_LENGTH):
            columns.append(draw(source.emissions[states]))
            states = draw(source.moves[states])
        tokens = torch.tensor(np.column_stack(columns))
        ended = (tokens[:, :-1] == mark).cumsum(dim=1) > 1
        targets = tokens[:, 1:].masked_fill(ended, -100)
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(module(tokens[:, :-1]).mT, targets))
        optimiser.step()
    return module.eval()


class _Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(7, _WIDTH), nn.Linear(_WIDTH, 7)
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, batch_first=True)

    def forward(self, tokens: Tensor) -> Any:
        return self.head(self.lstm(self.embedding(tokens))[0])


class _Transformer(nn.Module):
    """Its attention falls off with distance, as in ALiBi."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(7, _WIDTH), nn.Linear(_WIDTH, 7)
        self.attention = nn.MultiheadAttention(_WIDTH, 2, batch_first=True)
        self.mlp = nn.Sequential(nn.Linear(_WIDTH, 64), nn.GELU(), nn.Linear(64, _WIDTH))

    def forward(self, tokens: Tensor) -> Any:
        x, places = self.embedding(tokens), torch.arange(tokens.shape[1])
        back = (places[:, None] - places).float()
        bias = (-0.5 * back).masked_fill(back < 0, -torch.inf)
        x = x + self.attention(x, x, x, attn_mask=bias)[0]
        return self.head(x + self.mlp(x))
