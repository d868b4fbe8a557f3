"""Any torch module that reads whole words."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, final

from .._base.errors import ExtractionError, require_count
from .._base.protocols import Label, Word
from .batching import Padding
from .encoding import EncodeWord, FunctionEncoding, TableEncoding
from .head import LinearClassifier
from .network import Network
from .readout import Readout, output_rows
from .running import alike, check_module

if TYPE_CHECKING:
    from torch import Tensor, nn

_PAD_TOKENS_WORTH_A_CALL = 512


@final
class TorchModule(LinearClassifier):
    """Any torch module, run on its own device in evaluation mode and left as it was.

    Works with every method but `whitebox`; `surrogate` needs scores that come from a linear
    layer. Needs the `torch` extra.

    Args:
        module: The module.
        encoding: The symbols in the order of their token ids, a mapping from symbol to id, or a
            function from a word to all its token ids.
        forward: Calls the module on `(tokens, lengths)`: int64 [B, T] on the module's device and
            int64 [B] on the CPU, longest first. By default `module(tokens)`. It returns scores
            [B, C] or [B, 1, C], scores [B, T, C] of which each word's last are used, or
            integer or Boolean classes [B]. A tuple is read by its first item.
        labels: The name of each class; by default its number.
        threshold: For a module with one score a word: above this the class is True.
        pad: A token id to pad with on the right, if `forward` honours `lengths`. It makes for
            fewer calls. By default a batch holds words of one length.
        empty_label: The label of the empty word, which the module is then never asked.
        max_length: The most tokens that the module takes.
        name: Vouches for the model's code, so that a cache is trusted. Change it with the code.

    Raises:
        ExtractionError: If a setting is malformed, or the module needs a `forward`.
    """

    def __init__(
        self,
        module: nn.Module,
        encoding: Sequence[str] | Mapping[str, int] | EncodeWord,
        *,
        forward: Callable[[Tensor, Tensor], Any] | None = None,
        labels: Sequence[Label] | None = None,
        threshold: float | None = None,
        pad: int | None = None,
        empty_label: Label | None = None,
        max_length: int | None = None,
        name: str | None = None,
    ) -> None:
        check_module(module, "TorchModule")
        if max_length is not None:
            require_count("max_length", max_length, 1)
        call = forward or _plain_call(module)
        network = Network(
            module=module,
            encoding=FunctionEncoding(encoding) if callable(encoding) else TableEncoding(encoding),
            forward=lambda tokens, lengths: output_rows(
                call(tokens, lengths), len(tokens), lengths
            ),
            readout=Readout(labels, threshold),
            padding=None if pad is None else Padding(pad, _PAD_TOKENS_WORTH_A_CALL),
            max_tokens=max_length,
        )
        super().__init__(network, empty_label, name)

    def _check_wiring(self, words: list[Word]) -> None:
        padded, plain = self._network, replace(self._network, padding=None)
        if padded.padding and not alike(padded.scores(words), plain.scores(words)):
            raise ExtractionError(
                "Padding changes the module's output, so it does not honour lengths. Leave out "
                "pad, and each batch will hold words of one length."
            )


def _plain_call(module: nn.Module) -> Callable[[Tensor, Tensor], Any]:
    try:
        inspect.signature(module.forward).bind("tokens")
    except TypeError:
        raise ExtractionError(
            f"{type(module).__name__}.forward{inspect.signature(module.forward)} cannot be called "
            "with the tokens alone. Say how: forward=lambda tokens, lengths: module(tokens, ...)."
        ) from None
    except ValueError:  # a traced module has no signature
        pass
    return lambda tokens, _: module(tokens)
