"""Torch modules that predict the next token, for `extract_probabilistic`.

Shapes: B words of a batch, T tokens, V tokens of the vocabulary.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, final

import numpy as np

from .._base.errors import ExtractionError, require_count
from .._base.protocols import Rows, Word
from .._teacher.model_calls import call_model
from .batching import Padding, batches_by_length
from .encoding import TableEncoding, Words, probe_words
from .readout import output_tensor
from .recurrent import Stepping
from .running import TorchAdapter, alike, check_module, device_of, evaluating, tokens_per_batch

if TYPE_CHECKING:
    from torch import Tensor, nn

Tokens = tuple[int, ...]
Scored = Iterator[tuple[Sequence[int], "Tensor"]]
"""Places in a list of prefixes, each with the logits that follow that prefix."""

_PAD_TOKENS_WORTH_A_CALL = 256
_STATE_NUMBERS_KEPT = 1 << 25


class LanguageModel(TorchAdapter):
    """A subclass gives the logits after prefixes. `opening` holds the tokens before every word."""

    _answer = "distribution"

    def __init__(
        self,
        module: nn.Module,
        encoding: Sequence[str] | Mapping[str, int],
        opening: Sequence[int],
        end: int | Sequence[int] | None,
        max_length: int | None,
        name: str | None,
    ) -> None:
        super().__init__(module, name)
        self._encoding, self._max_length = TableEncoding(encoding), max_length
        self._opening = tuple(opening)
        self._end = [] if end is None else sorted(set(token_ids(end, "end")))
        self._first: dict[str, Tokens] = {}  # the symbols that have other tokens at a word's start
        self._short_logits = False
        self.alphabet = tuple(s for s in encoding if self._encoding([[s]])[0][0] not in self._end)
        """The symbols, in the order of the columns that a call returns."""

    def __call__(self, words: Words, /) -> Rows:
        """Return the distribution after each prefix: over `alphabet`, with the end last."""
        try:
            self._forget()
            return self._predict(self.alphabet, list(map(tuple, words)))[0]
        finally:
            self._forget()

    def longest_word(self, alphabet: Sequence[str], /) -> int | None:
        """Return the most symbols that a word may have, or None if there is no limit.

        Raises:
            ExtractionError: If a symbol has no token, or that of another symbol or of the end.
        """
        self._encoding.measure(alphabet)
        if ending := [symbol for symbol in alphabet if symbol not in self.alphabet]:
            raise ExtractionError(
                f"The symbol {ending[0]!r} is the token that ends a word. Leave it out of the "
                "alphabet, or give the adapter another end."
            )
        return self._max_length

    def describe(self, word: Sequence[str], /) -> str:
        """Return the model's input for this word as a line of text, to check it by eye."""
        return f"token ids {[*self._opening, *self._tokens([word])[0]]}"

    def _identity(self) -> object:
        first = [sorted(self._first.items())] if self._first else []
        return None, None, (self._encoding.identity(), self._opening, self._end, *first)

    def _is_coarse(self) -> bool:
        # Quantised layers round too, and so do cuDNN's, which use TF32 by default.
        on_gpu = device_of(self._module).type == "cuda"
        kinds = ("quantized", "modules.rnn", "modules.conv") if on_gpu else ("quantized",)
        rounding = any(k in type(part).__module__ for part in self._module.modules() for k in kinds)
        return self._short_logits or rounding or bool(super()._notes())

    def _forget(self) -> None:
        """Drop any states that are kept between calls: the weights may be about to change."""

    def _logits(self, prefixes: list[Tokens]) -> Scored:
        raise NotImplementedError

    def _tokens(self, words: Words) -> list[Tokens]:
        pairs = zip(words, self._encoding(words), strict=True)
        return [(*self._first.get(w[0], row[:1]), *row[1:]) if w else () for w, row in pairs]

    def _predict(self, alphabet: Sequence[str], words: Sequence[Word], /) -> tuple[Rows, Rows]:
        logs = self._logs(self._tokens(words), self._encoding([alphabet])[0] + self._end)
        if self._first and () in words:
            for column, tokens in enumerate(self._tokens([(symbol,) for symbol in alphabet])):
                steps = self._logs([tokens[:n] for n in range(len(tokens))], list(tokens))
                logs[[not word for word in words], column] = steps.trace()
        with np.errstate(invalid="ignore"):  # a NaN is reported where the rows are read
            top = logs.max(axis=1, keepdims=True)
            scaled = np.exp(logs - top)
        total, symbols = scaled.sum(axis=1, keepdims=True), len(alphabet)
        rows = np.column_stack([scaled[:, :symbols], scaled[:, symbols:].sum(axis=1)]) / total
        return rows, 1 - np.minimum(total * np.exp(top), 1)[:, 0]

    def _logs(self, prefixes: list[Tokens], columns: list[int]) -> Rows:
        """The log-probabilities of these tokens after each prefix."""
        logs = np.zeros((len(prefixes), len(columns)))
        with evaluating(self._module):
            for places, logits in self._logits(prefixes):
                _check(logits, columns)
                self._short_logits |= logits.element_size() < 4
                whole = logits.float().logsumexp(dim=1, keepdim=True).cpu().double()
                logs[places] = (logits[:, columns].cpu().double() - whole).numpy()
        return logs


@final
class TorchLanguageModel(LanguageModel):
    """A causal torch module, run on its own device in evaluation mode and left as it was.

    The probabilities of the alphabet and the end are scaled to sum to 1, and the result says how
    much the other tokens had. Needs the `torch` extra.

    Args:
        module: The module.
        encoding: The tokens in the order of their ids, or a mapping from symbol to id.
        start: The id of the token before every word, or a list of ids, such as a prompt.
        end: The id of the token that ends a word, or several ids. Without one, words never end.
        forward: Takes int64 tokens [B, T] to logits [B, T, V], or to those of the last position
            alone; by default the module itself. A tuple is read by its first item.
        max_length: The most tokens that the module takes, `start` included.
        name: Vouches for the model's code, so that a cache is trusted. Change it with the code.

    Raises:
        ExtractionError: If a setting is malformed.
    """

    def __init__(
        self,
        module: nn.Module,
        encoding: Sequence[str] | Mapping[str, int],
        *,
        start: int | Sequence[int],
        end: int | Sequence[int] | None = None,
        forward: Callable[[Tensor], Any] | None = None,
        max_length: int | None = None,
        name: str | None = None,
    ) -> None:
        check_module(module, "TorchLanguageModel")
        opening = token_ids(start, "start")
        if max_length is not None:
            require_count("max_length", max_length, len(opening))
            max_length -= len(opening)
        super().__init__(module, encoding, opening, end, max_length, name)
        self._call = forward or module

    def longest_word(self, alphabet: Sequence[str], /) -> int | None:
        """Return the most symbols that a word may have, or None if there is no limit.

        Raises:
            ExtractionError: If a symbol has no token of its own, or the logits at a position
                depend on later tokens or on the other words of the batch.
        """
        longest = super().longest_word(alphabet)
        if longest != 0:
            call_model(self._check_causal, probe_words(alphabet, longest)[-2:])
        return longest

    def _logits(self, prefixes: list[Tokens]) -> Scored:
        most = 2 * tokens_per_batch(device_of(self._module))
        return passes(self._forward, self._module, self._opening, prefixes, most, shared=True)

    def _forward(self, tokens: Tensor, _: int = 0) -> Tensor:
        logits = output_tensor(self._call(tokens), "[words, positions, tokens]")
        last = logits[:, None] if logits.ndim == 2 else logits
        if last.ndim != 3 or last.shape[:2] not in (tokens.shape, (len(tokens), 1)):
            raise ExtractionError(
                f"The model returned shape {list(logits.shape)} for tokens {list(tokens.shape)}. "
                "It must return logits, [words, positions, tokens], at every position or the last."
            )
        return last

    def _check_causal(self, words: list[Word]) -> None:
        import torch

        rows = [[*self._opening, *row] for row in self._encoding(words)]
        tokens, cut = torch.tensor(rows, device=device_of(self._module)), len(self._opening)
        with evaluating(self._module):
            whole = self._forward(tokens)
            if not alike(whole[-1:], self._forward(tokens[-1:])):
                raise ExtractionError(
                    "A word's logits depend on the other words of its batch. The module must take "
                    "the batch first, [words, positions]: look for batch_first=False."
                )
            if whole.shape[1] > 1 and not alike(whole[:, :cut], self._forward(tokens[:, :cut])):
                raise ExtractionError(
                    "The logits at a position depend on later tokens, so the module is no causal "
                    "language model. Give its attention a causal mask."
                )


@final
class RecurrentLanguageModel(LanguageModel):
    """A recurrent torch module that predicts the next token.

    It runs on its own device in evaluation mode, and is left as it was. A state is a tensor, or
    tuples and lists of tensors, with the batch on any axis. Needs the `torch` extra.

    Args:
        module: The module.
        encoding: The tokens in the order of their ids, or a mapping from symbol to id.
        start: `start(n)` is the state of n words before any symbol, and so after any start token.
        step: `step(state, tokens)` is the state after each word's next token, int64 [B].
        output: `output(state)` gives the logits of the next token, [B, V].
        end: The id of the token that ends a word, or several ids. Without one, words never end.
        name: Vouches for the model's code, so that a cache is trusted. Change it with the code.

    Raises:
        ExtractionError: If a setting is malformed, or `start` gives no batch of states.
    """

    def __init__(
        self,
        module: nn.Module,
        encoding: Sequence[str] | Mapping[str, int],
        *,
        start: Callable[[int], Any],
        step: Callable[[Any, Tensor], Any],
        output: Callable[[Any], Any],
        end: int | Sequence[int] | None = None,
        name: str | None = None,
    ) -> None:
        check_module(module, "RecurrentLanguageModel")
        super().__init__(module, encoding, (), end, None, name)
        self._stepping = Stepping(module, start, step, output)
        self._states: dict[Tokens, Tensor] = {}

    def _forget(self) -> None:
        self._states = {}

    def _logits(self, prefixes: list[Tokens]) -> Scored:
        import torch

        stepping = self._stepping
        if not self._states or len(self._states) * len(self._states[()]) > _STATE_NUMBERS_KEPT:
            self._states = {(): stepping.starts(1)[0]}
        states = self._states
        missing: dict[int, dict[Tokens, None]] = defaultdict(dict)
        for prefix in prefixes:
            while prefix not in states and prefix not in missing[len(prefix)]:
                missing[len(prefix)][prefix] = None
                prefix = prefix[:-1]
        for _, level in sorted(missing.items()):
            parents = torch.stack([states[prefix[:-1]] for prefix in level])
            tokens = stepping.tensor([prefix[-1] for prefix in level])
            states.update(zip(level, stepping.advance(parents, tokens), strict=True))
        if prefixes:
            yield range(len(prefixes)), stepping.scores(torch.stack([states[p] for p in prefixes]))


def passes(
    forward: Callable[[Tensor, int], Tensor],
    module: nn.Module,
    opening: Tokens,
    prefixes: Sequence[Tokens],
    max_tokens: int,
    *,
    shared: bool,
) -> Scored:
    """`forward(tokens, n)` takes [B, T] to the logits of at least the last n positions.

    In `shared` passes a prefix of another word needs none of its own, and words are padded on the
    right, which a causal model does not notice. Otherwise, and if the model gives the last
    position's logits alone, each prefix is read by itself.
    """
    import torch

    carried: dict[Tokens, list[int]] = defaultdict(list)
    carrier = None
    # In this order a prefix comes after a word that extends it, if there is one.
    for place in sorted(range(len(prefixes)), key=prefixes.__getitem__, reverse=True):
        prefix = prefixes[place]
        if carrier is None or not shared or carrier[: len(prefix)] != prefix:
            carrier = prefix
        carried[carrier].append(place)
    wanted = list(carried.values())
    padding = Padding(opening[-1], _PAD_TOKENS_WORTH_A_CALL) if shared else None
    for batch in batches_by_length([opening + word for word in carried], max_tokens, padding):
        groups = [wanted[index] for index in batch.index.tolist()]
        places = [place for group in groups for place in group]
        rows = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        from_end = [len(opening) + len(prefixes[p]) - 1 - batch.tokens.shape[1] for p in places]
        logits = forward(torch.from_numpy(batch.tokens).to(device_of(module)), -min(from_end))
        if logits.shape[1] < -min(from_end):
            yield from passes(forward, module, opening, prefixes, max_tokens, shared=False)
            return
        yield places, logits[rows.tolist(), from_end]


def token_ids(tokens: object, name: str) -> list[int]:
    """Return one token id or several as a list, or raise."""
    given = tokens.tolist() if hasattr(tokens, "tolist") else tokens
    ids: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not ids or not all(isinstance(i, Integral) and int(i) >= 0 for i in ids):
        raise ExtractionError(f"{name} must be given as token ids, not as {tokens!r:.80}.")
    return list(map(int, ids))


def _check(logits: Tensor, columns: list[int]) -> None:
    if logits.ndim != 2 or not logits.is_floating_point():
        raise ExtractionError(
            f"The model returned {logits.dtype} of shape {list(logits.shape)}, but must return a "
            "logit for each token of its vocabulary."
        )
    if not 0 <= min(columns) <= max(columns) < logits.shape[1]:
        raise ExtractionError(
            f"The model returned {logits.shape[1]} logits a position, but the encoding and the end "
            f"use the token ids {min(columns)} to {max(columns)}. Logit i must be that of token i."
        )
    sums = logits.float().sum(dim=1)
    if bool((logits >= 0).all() and ((sums - 1).abs() < 1e-3).all()) and len(logits) > 1:
        raise ExtractionError(
            "The model returned probabilities, and the adapter needs logits. Leave out the "
            "softmax, or take its logarithm."
        )
