"""The networks of the extraction benchmark. No small automaton describes any of them.

Trained weights are kept in the user's cache folder, under a digest of their data and settings.
"""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from benchmarks.extraction_automata import random_dfa
from benchmarks.extraction_peer import Subject
from dfa_core import DFA, Label, Word
from icl_data import WordSplits, language, make_words
from lstar_extract import HuggingFaceClassifier, Labeller, TorchModule, evaluate
from seq_models.hf import ClassifierTraining, build_classifier, train_classifier

_KEPT = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "dfa-benchmarks")
_TEST_WORDS = 4000
_TRAINING_WORDS = 6000


@dataclass(frozen=True)
class Case:
    """One network, as each library asks it; `accept` is the adapter's accepting label.

    Both libraries learn from `words`, and are scored on `test`, which neither is given.
    """

    adapter: Labeller
    accept: Label
    subject: Subject
    alphabet: Word
    words: list[Word]
    test: list[Word]
    accuracy: float


def _trained(network: nn.Module, train: Callable[[], object], *recipe: object) -> None:
    """Train the network, unless weights from the same recipe are on disk."""
    path = _KEPT / f"{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}.safetensors"
    if not path.exists():
        train()
        _KEPT.mkdir(parents=True, exist_ok=True)
        save_model(network, str(path.with_suffix(".part")))
        path.with_suffix(".part").replace(path)
    load_model(network, path)
    network.eval()


def _case(
    adapter: Labeller, accept: Label, subject: Subject, data: WordSplits, **drawing: Any
) -> Case:
    words = [*data.train.words, *data.validation.words]
    lengths = sorted(set(data.train.lengths.tolist()))
    fresh = make_words(
        data.language, lengths=lengths, per_length=12_000 // len(lengths), seed=4, **drawing
    )
    others = sorted({*fresh.train.words, *fresh.validation.words, *fresh.test.words} - set(words))
    test = [others[i] for i in np.random.default_rng(0).permutation(len(others))[:_TEST_WORDS]]
    accuracy = evaluate(data.language, adapter, test, accept=accept).rate
    return Case(adapter, accept, subject, data.language.alphabet, words, test, accuracy)


def _bert(data: WordSplits, settings: ClassifierTraining, **drawing: Any) -> Case:
    alphabet = data.language.alphabet
    classifier = build_classifier("bert", alphabet)
    model, tokenizer = classifier.model, classifier.tokenizer
    train = partial(train_classifier, classifier, data.train, data.validation, settings)
    _trained(model, train, list(data.train.words), settings.epochs, settings.warmup_steps)
    ids = {symbol: tokenizer(symbol)["input_ids"][1] for symbol in alphabet}
    first, last = tokenizer("")["input_ids"]

    @torch.inference_mode()
    def label(word: Word) -> bool:
        tokens = torch.tensor([[first, *map(ids.__getitem__, word), last]])
        return bool(model(tokens).logits[0].argmax())

    @torch.inference_mode()
    def label_prefixes(word: Word) -> list[bool]:
        ends = torch.arange(2, len(word) + 2)[:, None]
        places = torch.arange(len(word) + 2)
        tokens = torch.tensor([first, *map(ids.__getitem__, word), last])
        logits = model(torch.where(places == ends, last, tokens), places <= ends).logits
        found: list[bool] = logits.argmax(-1).bool().tolist()
        return found

    adapter = HuggingFaceClassifier(model, tokenizer, separator=classifier.separator)
    _, accept = (model.config.id2label or {}).values()
    return _case(adapter, accept, Subject(label, label_prefixes), data, **drawing)


class _Recurrent(nn.Module):
    def __init__(self, cell: type[nn.GRU | nn.LSTM], symbols: int, width: int = 32) -> None:
        super().__init__()
        self.embedding = nn.Embedding(symbols, width)
        self.cell = cell(width, width, batch_first=True)
        self.head = nn.Linear(width, 2)

    def forward(self, tokens: Tensor) -> Tensor:
        """Scores [B, T, 2] after each of the tokens [B, T]."""
        scores: Tensor = self.head(self.cell(self.embedding(tokens))[0])
        return scores


def recurrent_network(
    cell: type[nn.GRU | nn.LSTM],
    alphabet: Word,
    words: Sequence[Word],
    labels: Sequence[bool],
    steps: int,
) -> tuple[Labeller, Subject]:
    ids = {symbol: index for index, symbol in enumerate(alphabet)}

    def encode(word: Sequence[str]) -> Tensor:
        return torch.tensor([ids[symbol] for symbol in word])

    def train() -> None:
        kept = [index for index, word in enumerate(words) if word]
        tokens = nn.utils.rnn.pad_sequence([encode(words[i]) for i in kept], True)
        ends = torch.tensor([len(words[i]) - 1 for i in kept])
        targets = torch.tensor([labels[i] for i in kept]).long()
        optimizer = torch.optim.Adam(network.parameters(), 3e-3)
        for rows in torch.randint(len(kept), (steps, 64)):
            scores = network(tokens[rows])[torch.arange(len(rows)), ends[rows]]
            loss = nn.functional.cross_entropy(scores, targets[rows])
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()

    torch.manual_seed(0)
    network = _Recurrent(cell, len(alphabet))
    _trained(network, train, cell.__name__, words, labels, steps)

    @torch.inference_mode()
    def label_prefixes(word: Word) -> list[bool]:
        found: list[bool] = network(encode(word)[None])[0].argmax(-1).bool().tolist()
        return found

    adapter = TorchModule(network, alphabet, pad=0, empty_label=1)
    return adapter, Subject(lambda word: not word or label_prefixes(word)[-1], label_prefixes)


def _gru_on_a_dfa() -> Case:
    data = make_words(random_dfa(20, seed=0), seed=1)
    words, labels = list(data.train.words), data.train.labels.tolist()
    adapter, subject = recurrent_network(nn.GRU, data.language.alphabet, words, labels, steps=1200)
    return _case(adapter, 1, subject, data)


def _fading_votes(
    cell: type[nn.GRU | nn.LSTM],
    *,
    symbols: int,
    evenness: float,
    length: int,
    given: int,
    accepted: float,
    fading: float,
    seed: int = 0,
) -> Case:
    """A network that has learned a vote among a word's pairs of symbols, in which old votes fade.

    The words come from a random Markov chain, and have about `length` symbols. The share `accepted`
    with the most votes are members. The user has `given` words.
    """
    rng, alphabet = np.random.default_rng(seed), tuple("abcde"[:symbols])
    chain = rng.dirichlet(np.full(symbols, evenness), symbols).cumsum(axis=1)[:, :-1]
    weights = rng.normal(size=symbols) + rng.normal(size=(symbols, symbols))
    training, test = slice(_TRAINING_WORDS), slice(_TRAINING_WORDS, _TRAINING_WORDS + _TEST_WORDS)
    lengths = rng.integers(3 * length // 4, 5 * length // 4 + 1, test.stop + given)
    rows, votes = np.zeros((len(lengths), lengths.max() + 1), int), np.zeros(len(lengths))
    for t in range(lengths.max()):
        rows[:, t + 1] = (rng.random((len(rows), 1)) > chain[rows[:, t]]).sum(axis=1)
        votes = np.where(t < lengths, fading * votes + weights[rows[:, t], rows[:, t + 1]], votes)
    spelled = np.array(alphabet)[rows[:, 1:]].tolist()
    words = [tuple(row[:end]) for row, end in zip(spelled, lengths.tolist(), strict=True)]
    labels = (votes > np.quantile(votes, 1 - accepted)).tolist()
    adapter, subject = recurrent_network(
        cell, alphabet, words[training], labels[training], steps=300
    )
    accuracy = float(np.mean(np.array(adapter(words[test])) == labels[test]))
    return Case(adapter, 1, subject, alphabet, words[test.stop :], words[test], accuracy)


def _widened(binary: DFA, symbols: int) -> DFA:
    """The same language over more symbols, of which the even stand for 0 and the odd for 1."""
    table = binary.transitions[:, np.arange(symbols) % 2]
    return DFA([f"s{index}" for index in range(symbols)], table, binary.accepting, binary.start)


_BRIEF = ClassifierTraining(epochs=5, warmup_steps=50)
_SHORT = partial(_fading_votes, length=20, given=5000, accepted=0.5)
_LOPSIDED = partial(_fading_votes, length=70, given=500, accepted=0.09)

NETWORKS: dict[str, Callable[[], Case]] = {
    "bert": lambda: _bert(make_words("tomita-3", seed=1), ClassifierTraining(epochs=40)),
    "chance": lambda: _bert(make_words("tomita-6", seed=0), ClassifierTraining(epochs=60)),
    "wide": lambda: _bert(make_words(_widened(language("tomita-4"), 64), seed=1), _BRIEF),
    "long": lambda: _bert(
        make_words("tomita-4", lengths=[100], per_length=2000, near_misses=0.0, seed=1),
        _BRIEF,
        near_misses=0.0,
    ),
    "gru": _gru_on_a_dfa,
    "large": partial(_SHORT, nn.LSTM, symbols=4, evenness=3.0, fading=0.97),
    "lopsided-gru": partial(_LOPSIDED, nn.GRU, symbols=5, evenness=0.7, fading=0.8),
    "lopsided-lstm": partial(_LOPSIDED, nn.LSTM, symbols=4, evenness=3.0, fading=0.7),
}
