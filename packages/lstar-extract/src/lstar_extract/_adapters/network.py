"""A network that labels whole words: encode, batch, run, and check the wiring.

Shapes: B words of a batch, T tokens, C classes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .._base.errors import ExtractionError
from .._base.protocols import Floats, Label, Word
from .._teacher.model_calls import call_model
from .batching import Batch, Padding, batches_by_length
from .encoding import Encoding, Words, probe_words
from .function import answer_around_empty
from .layers import hooked
from .readout import Readout
from .running import TorchAdapter, alike, device_of, evaluating, tokens_per_batch

if TYPE_CHECKING:
    from torch import Tensor, nn

_TRIAL_WORDS, _TRIAL_WORDS_FOR_CLASSES, _TRIAL_LENGTH = 8, 48, 5
# Of the differences between words. Rounding stays below it, even in a quantised module.
_TOLERATED = 0.1


@dataclass(frozen=True, kw_only=True)
class Network:
    """`forward` takes tokens [B, T] and lengths [B] to a row for each word, [B, C] or [B]."""

    module: nn.Module
    encoding: Encoding
    forward: Callable[[Tensor, Tensor], Tensor]
    readout: Readout
    padding: Padding | None = None
    max_tokens: int | None = None
    batch_tokens: int | None = None
    vocabulary_size: int | None = None
    columns: Sequence[int] | None = None
    """The outputs of the module's last layer that `forward` keeps, if not all."""

    def run(self, rows: Sequence[Sequence[int]]) -> Iterator[tuple[Batch, Tensor]]:
        """Yield each batch of these token rows with its output. Call it under `evaluating`."""
        import torch

        device = device_of(self.module)
        most = self.batch_tokens or tokens_per_batch(device)
        for batch in batches_by_length(rows, most, self.padding):
            self._check(batch)
            tokens = torch.from_numpy(batch.tokens).to(device)
            yield batch, self.forward(tokens, torch.from_numpy(batch.lengths))

    def scores(self, words: Words) -> Tensor:
        """The outputs [words, C], in the words' order."""
        import torch

        with evaluating(self.module):
            batches, outputs = zip(*self.run(self.encoding(words)), strict=True)
        order = np.concatenate([batch.index for batch in batches]).argsort()
        return torch.cat([rows.reshape(len(rows), -1) for rows in outputs])[order]

    def _check(self, batch: Batch) -> None:
        if self.max_tokens is not None and batch.lengths[0] > self.max_tokens:
            raise ExtractionError(
                f"A word encodes to {batch.lengths[0]} tokens, and the model takes "
                f"{self.max_tokens} at most. Keep to the length that longest_word gives."
            )
        if self.vocabulary_size is not None:
            foreign = batch.tokens[(batch.tokens < 0) | (batch.tokens >= self.vocabulary_size)]
            if foreign.size:
                raise ExtractionError(
                    f"The token id {foreign[0]} is not among the model's {self.vocabulary_size}. "
                    "Give the tokenizer or encoding that the model was trained with."
                )


class Classifier(TorchAdapter):
    """The labels and the longest input of a `Network`. Adapters only build one."""

    _may_mix_its_batch = True

    def __init__(self, network: Network, empty_label: Label | None, name: str | None) -> None:
        super().__init__(network.module, name)
        self._network = network
        self._empty_label = None if empty_label is None else network.readout.named(empty_label)

    def __call__(self, words: Words, /) -> list[Label]:
        """Return one label for each word.

        Raises:
            ExtractionError: For a symbol that the model cannot read, a word that is too long, and
                an output that has the wrong shape, holds NaN or depends on the rest of the batch.
        """
        labels = answer_around_empty(self._label, words, self._empty_label)
        if self._may_mix_its_batch:  # when it is called by itself, and has been told no alphabet
            by_length = defaultdict(list)
            for word in filter(len, words):
                by_length[len(word)].append(tuple(word))
            if len(batch := max(by_length.values(), key=len, default=[])) > 1:
                self._refuse_mixing(batch[:_TRIAL_WORDS_FOR_CLASSES])
                self._may_mix_its_batch = len(set(batch)) < _TRIAL_WORDS
        return labels

    def longest_word(self, alphabet: Sequence[str], /) -> int | None:
        """Return a length up to which every word fits the model, or None if all do.

        Raises:
            ExtractionError: If a symbol encodes to unknown, special or no tokens, or to the same
                ones as another symbol, or if a few trial words show that the model is miswired.
        """
        fixed, each = self._network.encoding.measure(alphabet)
        limit = self._network.max_tokens
        longest = None if limit is None else max(0, (limit - fixed) // each)
        if longest != 0:
            call_model(self._check_wiring, probe_words(alphabet, longest))
        if longest != 0 and self._may_mix_its_batch:
            shape = _TRIAL_WORDS_FOR_CLASSES, min(_TRIAL_LENGTH, longest or _TRIAL_LENGTH)
            rows = np.random.default_rng(0).integers(len(alphabet), size=shape).tolist()
            call_model(self._refuse_mixing, [tuple(alphabet[i] for i in row) for row in rows])
            self._may_mix_its_batch = False
        return longest

    def describe(self, word: Sequence[str], /) -> str:
        """Return the model's input for this word as a line of text, to check it by eye."""
        return self._network.encoding.describe(word)

    def hidden_vectors(self, words: Words, /) -> dict[str, Floats]:
        """Return each layer's vectors for N words, [N, D], under the layer's name, for `probe`."""
        found: dict[str, list[Floats]] = defaultdict(list)

        def forward(tokens: Tensor, lengths: Tensor) -> Tensor:
            for name, rows in self._read_layers(tokens, lengths).items():
                found[name].append(rows.float().cpu().numpy().reshape(len(tokens), -1))
            return tokens

        with evaluating(self._module):
            unpadded = replace(self._network, forward=forward, padding=None)
            places = [batch.index for batch, _ in unpadded.run(unpadded.encoding(words))]
        order = np.concatenate(places).argsort()
        # An output that grows with the word, such as an attention pattern, is no vector of a state.
        layers = {
            name: np.concatenate(parts)[order]
            for name, parts in found.items()
            if len(parts) == len(places) and len({rows.shape[1] for rows in parts}) == 1
        }
        if not layers:
            raise ExtractionError(
                f"No layer of this {type(self._module).__name__} gives a vector for each word. "
                "Give probe a function from a list of words to an array [words, features]."
            )
        return layers

    def _read_layers(self, tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        return hooked(self._module, self._network.forward, tokens, lengths)

    def _identity(self) -> list[object]:
        network, readout = self._network, self._network.readout
        return [
            None if readout.names is None else list(readout.names),
            None if readout.threshold is None else float(readout.threshold),
            (network.encoding.identity(), network.columns, self._empty_label),
        ]

    def _label(self, words: list[Word]) -> list[Label]:
        labels: dict[int, Label] = {}
        with evaluating(self._module):
            for batch, rows in self._network.run(self._network.encoding(words)):
                index = batch.index.tolist()
                found = self._network.readout(rows, [words[i] for i in index])
                labels.update(zip(index, found, strict=True))
        return [labels[i] for i in range(len(words))]

    def _check_wiring(self, words: list[Word]) -> None:
        """Raise if these few words of several lengths show a mistake in the user's functions."""

    def _refuse_mixing(self, words: list[Word]) -> None:
        """Raise if the output for a word depends on the other words, all of its length."""
        import torch

        together = self._network.scores(words)
        # One class says less than scores do, so it takes more words to show a leak.
        places = range(len(words))
        if together.is_floating_point():
            places = places[:: max(1, len(words) // _TRIAL_WORDS)]
        alone = torch.cat([self._network.scores([words[i]]) for i in places])
        batched = together[list(places)]
        if alone.numel() == batched.numel():
            alone = alone.reshape(batched.shape)
            gap = (alone.double() - batched.double()).nan_to_num().abs().max()
            spread = (together.double() - together[0].double()).nan_to_num().abs().max()
            if alike(alone, batched) or gap <= _TOLERATED * spread:
                return
        if alike(together, self._network.scores(words)):  # a random module is another fault
            raise ExtractionError(
                "The module's output for a word depends on the other words of its batch. Most "
                "likely it reads tokens as [T, B], as torch's recurrent and transformer layers do "
                "without batch_first=True, while it is given [B, T]. In that case pass "
                "forward=lambda tokens, lengths: module(tokens.T), and return the batch first."
            )
