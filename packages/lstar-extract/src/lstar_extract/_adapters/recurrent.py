"""Recurrent torch modules, with their start state and step exposed.

Shapes: B or N words, T symbols, C classes, D numbers in a flattened state.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, final

import numpy as np

from .._base.errors import ExtractionError, require_modules
from .._base.protocols import Floats, Label, Word
from .._teacher.model_calls import call_model
from .batch_check import BatchCheck
from .batching import Padding, batches_by_length
from .encoding import TableEncoding, Words, probe_words
from .fingerprint import fingerprint_of
from .inference import alike, check_module, evaluating, precision_notes
from .readout import Readout, output_rows
from .stepping import Stepping

if TYPE_CHECKING:
    from torch import Tensor, nn

# A word leaves the batch when it ends, so padding costs nothing.
_TOKENS_PER_BATCH = 1 << 18
_ANY_LENGTHS = Padding(0, slack=_TOKENS_PER_BATCH)


@final
class RecurrentModule:
    """A recurrent torch module, for `whitebox`, `direct`, `passive` and `auto`.

    It runs on its own device in evaluation mode, and is left as it was. A state is a tensor, or
    tuples and lists of tensors, with the batch on any axis. Needs the `torch` extra.

    Args:
        module: The module.
        encoding: The symbols in the order of their token ids, or a mapping from symbol to id.
        start: `start(n)` is the state of n words before any symbol.
        step: `step(state, tokens)` is the state after each word's next token, int64 [B].
        output: `output(state)` gives scores [B, C], or integer or Boolean classes [B].
        forward: The module's usual call on `(tokens, lengths)`, as for `TorchModule`. If given,
            extraction first checks that the steps agree with it.
        labels: The name of each class; by default its number.
        threshold: For a module with one score a word: above this the class is True.

    Raises:
        ExtractionError: If the encoding is malformed, or `start` gives no batch of states.
    """

    def __init__(
        self,
        module: nn.Module,
        encoding: Sequence[str] | Mapping[str, int],
        *,
        start: Callable[[int], Any],
        step: Callable[[Any, Tensor], Any],
        output: Callable[[Any], Any],
        forward: Callable[[Tensor, Tensor], Any] | None = None,
        labels: Sequence[Label] | None = None,
        threshold: float | None = None,
    ) -> None:
        require_modules("RecurrentModule", "torch")
        check_module(module, "RecurrentModule")
        self._stepping = Stepping(module, start, step, output)
        self._module, self._encoding, self._forward = module, TableEncoding(encoding), forward
        self._readout = Readout(labels, threshold)
        self._batch_check = BatchCheck(self._scores_of_one_length)

    def __call__(self, words: Words, /) -> list[Label]:
        """Return one label for each word; the empty word has that of the start state."""
        labels: dict[int, Label] = {}
        with evaluating(self._module):
            for batch in batches_by_length(self._encoding(words), _TOKENS_PER_BATCH, _ANY_LENGTHS):
                index = batch.index.tolist()
                scores = self._stepping.scores(self._read(batch.tokens, batch.lengths))
                found = self._readout(scores, [words[i] for i in index])
                labels.update(zip(index, found, strict=True))
        self._batch_check.on_words(words)
        return [labels[i] for i in range(len(words))]

    def longest_word(self, alphabet: Sequence[str], /) -> None:
        """Return None: a recurrent module takes words of any length.

        Raises:
            ExtractionError: If the encoding lacks a symbol or gives two the same token, or if
                the steps disagree with `forward` or depend on the rest of the batch.
        """
        self._encoding.measure(alphabet)
        call_model(self._check_steps, probe_words(alphabet, None))
        self._batch_check.on_alphabet(alphabet, None)

    def describe(self, word: Sequence[str], /) -> str:
        """Return the module's input for this word as a line of text, to check it by eye."""
        return self._encoding.describe(word)

    def fingerprint(self) -> str:
        """Return a digest of the weights as they are now, the encoding, labels and threshold.

        A cache of answers keeps it. It does not cover the code of `start`, `step` and `output`.
        """
        encoding = self._encoding.identity()
        return fingerprint_of(type(self).__name__, self._module, self._readout, encoding)

    def start_state(self) -> Floats:
        """Return the flattened state before any symbol, [D]."""
        with evaluating(self._module):
            return _array(self._stepping.starts(1)[0])

    def step(self, states: Floats, symbols: Sequence[str], /) -> Floats:
        """Return the [N, D] states after state i of the [N, D] `states` has read symbol i."""
        tokens = np.array(self._encoding([symbols])[0], np.int64)
        with evaluating(self._module):
            return _array(
                self._stepping.advance(self._stepping.tensor(states), self._stepping.tensor(tokens))
            )

    def label_states(self, states: Floats, /) -> list[Label]:
        """Return the label of a word that ends in each of the [N, D] `states`."""
        with evaluating(self._module):
            return self._readout(self._stepping.scores(self._stepping.tensor(states)))

    def _read(self, tokens: Any, lengths: Any) -> Tensor:
        """The final states of words [B, T] that come longest first."""
        rows = self._stepping.starts(len(tokens)).clone()
        for position, column in enumerate(self._stepping.tensor(np.ascontiguousarray(tokens.T))):
            live = np.count_nonzero(lengths > position)
            rows[:live] = self._stepping.advance(rows[:live], column[:live])
        return rows

    def _scores_of_one_length(self, words: list[Word]) -> Tensor:
        tokens = np.array(self._encoding(words), np.int64)
        with evaluating(self._module):
            return self._stepping.scores(self._read(tokens, np.full(len(words), tokens.shape[1])))

    def _notes(self) -> list[str]:
        return precision_notes(self._module)

    def _check_steps(self, words: list[Word]) -> None:
        with evaluating(self._module):
            for batch in batches_by_length(self._encoding(words), _TOKENS_PER_BATCH, None):
                stepped = self._stepping.scores(self._read(batch.tokens, batch.lengths))
                if self._forward is None:
                    return
                lengths = self._stepping.tensor(batch.lengths).cpu()
                whole = self._forward(self._stepping.tensor(batch.tokens), lengths)
                if not alike(stepped, output_rows(whole, len(lengths), lengths)):
                    raise ExtractionError(
                        f"On words such as {words[batch.index[0]]}, start, step and output do not "
                        "give the scores of forward. Check the start state and the embedding."
                    )


def _array(rows: Tensor) -> Floats:
    return np.array(rows.float().cpu().numpy(), np.float32)
