"""Recurrent language models, stepped: a prefix costs one step from the state of its parent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, final

from ..._base.errors import require_modules
from ..inference import check_module
from ..stepping import Stepping
from .base import LanguageModel, Scored, Tokens

if TYPE_CHECKING:
    from torch import Tensor, nn

_NUMBERS_KEPT = 1 << 25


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
        end: The id of the token that ends a word. Without one, words never end.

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
        end: int | None = None,
    ) -> None:
        require_modules("RecurrentLanguageModel", "torch")
        check_module(module, "RecurrentLanguageModel")
        super().__init__(module, encoding, (), end, None)
        self._stepping = Stepping(module, start, step, output)
        self._states: dict[Tokens, Tensor] = {}

    def _forget(self) -> None:
        self._states = {}

    def _logits(self, prefixes: list[Tokens]) -> Scored:
        import torch

        stepping = self._stepping
        if not self._states or len(self._states) * len(self._states[()]) > _NUMBERS_KEPT:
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
