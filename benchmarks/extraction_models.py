"""The networks of the extraction benchmark: each is trained too little to learn its language."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.extraction_peer import Subject
from dfa_core import DFA, Label, Word
from icl_data import WordSplits, make_words
from lstar_extract import HuggingFaceClassifier, Labeller, TorchModule, evaluate
from seq_models.hf import ClassifierTraining, build_classifier, train_classifier


@dataclass(frozen=True)
class Case:
    """One network, as each library asks it; `accept` is the adapter's accepting label.

    Both libraries learn from `words`, and are scored on `scoring`, which neither is given.
    """

    name: str
    adapter: Labeller
    accept: Label
    subject: Subject
    alphabet: Word
    words: list[Word]
    scoring: list[Word]
    accuracy: float


def _case(name: str, adapter: Labeller, accept: Label, subject: Subject, data: WordSplits) -> Case:
    words = [*data.train.words, *data.validation.words]
    lengths = sorted(set(data.train.lengths.tolist()))
    fresh = make_words(data.language, lengths=lengths, per_length=12_000 // len(lengths), seed=4)
    scoring = sorted({*fresh.train.words, *fresh.validation.words, *fresh.test.words} - set(words))
    accuracy = evaluate(data.language, adapter, scoring, accept=accept).rate
    return Case(name, adapter, accept, subject, data.language.alphabet, words, scoring, accuracy)


def widened(binary: DFA, symbols: int) -> DFA:
    """The same language over more symbols, of which the even stand for 0 and the odd for 1."""
    table = binary.transitions[:, np.arange(symbols) % 2]
    return DFA([f"s{index}" for index in range(symbols)], table, binary.accepting, binary.start)


def bert(name: str, data: WordSplits, settings: ClassifierTraining) -> Case:
    alphabet = data.language.alphabet
    classifier = build_classifier("bert", alphabet)
    train_classifier(classifier, data.train, data.validation, settings)
    model, tokenizer = classifier.model, classifier.tokenizer
    ids = {symbol: tokenizer(symbol)["input_ids"][1] for symbol in alphabet}
    first, last = tokenizer("")["input_ids"]

    @torch.inference_mode()
    def label(word: Word) -> bool:
        tokens = torch.tensor([[first, *map(ids.__getitem__, word), last]])
        return bool(model(tokens).logits[0].argmax())

    adapter = HuggingFaceClassifier(model, tokenizer, separator=classifier.separator)

    @torch.inference_mode()
    def label_prefixes(word: Word) -> list[bool]:
        ends = torch.arange(2, len(word) + 2)[:, None]
        places = torch.arange(len(word) + 2)
        tokens = torch.tensor([first, *map(ids.__getitem__, word), last])
        logits = model(torch.where(places == ends, last, tokens), places <= ends).logits
        found: list[bool] = logits.argmax(-1).bool().tolist()
        return found

    _, accept = (model.config.id2label or {}).values()
    return _case(name, adapter, accept, Subject(label, label_prefixes), data)


class _Gru(nn.Module):
    def __init__(self, symbols: int, width: int = 32) -> None:
        super().__init__()
        self.embedding = nn.Embedding(symbols, width)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.head = nn.Linear(width, 2)

    def forward(self, tokens: Tensor) -> Tensor:
        """Scores [B, T, 2] after each of the tokens [B, T]."""
        scores: Tensor = self.head(self.gru(self.embedding(tokens))[0])
        return scores


def gru(name: str, data: WordSplits, steps: int) -> Case:
    alphabet = data.language.alphabet
    ids = {symbol: index for index, symbol in enumerate(alphabet)}

    def encode(word: Sequence[str]) -> Tensor:
        return torch.tensor([ids[symbol] for symbol in word])

    torch.manual_seed(0)
    network = _Gru(len(alphabet))
    kept = [index for index, word in enumerate(data.train.words) if word]
    tokens = nn.utils.rnn.pad_sequence([encode(data.train.words[i]) for i in kept], True)
    ends = torch.tensor([len(data.train.words[i]) - 1 for i in kept])
    labels = torch.tensor(data.train.labels[kept]).long()
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for rows in torch.randint(len(kept), (steps, 64)):
        scores = network(tokens[rows])[torch.arange(len(rows)), ends[rows]]
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores, labels[rows]).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
    network.eval()

    @torch.inference_mode()
    def label_prefixes(word: Word) -> list[bool]:
        found: list[bool] = network(encode(word)[None])[0].argmax(-1).bool().tolist()
        return found

    adapter = TorchModule(network, alphabet, pad=0, empty_label=1)
    subject = Subject(lambda word: not word or label_prefixes(word)[-1], label_prefixes)
    return _case(name, adapter, 1, subject, data)
