"""Any torch module that reads whole words."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, final

from .._base.errors import ExtractionError, require_count, require_modules
from .._base.protocols import Label, Word
from .._teacher.model_calls import call_model
from .batch_check import BatchCheck
from .batching import Padding
from .encoding import EncodeWord, FunctionEncoding, TableEncoding, Words, probe_words
from .inference import alike, check_module
from .network import Network
from .network_adapter import NetworkAdapter
from .readout import Readout, output_rows

if TYPE_CHECKING:
    from torch import Tensor, nn

_PAD_TOKENS_WORTH_A_CALL = 512


@final
class TorchModule(NetworkAdapter):
    """Any torch module, run on its own device in evaluation mode and left as it was.

    Works with every method but `whitebox`; `surrogate` needs scores that come from a linear
    layer. Needs the `torch` extra.

    Args:
        module: The module.
        encoding: The symbols in the order of their token ids, a mapping from symbol to id, or a
            function from a word to all its token ids.
        forward: Calls the module on `(tokens, lengths)`: int64 [B, T] on the module's device and
            int64 [B] on the CPU, longest first. By default `module(tokens)`. It returns scores
            [B, C], scores at every position [B, T, C], of which each word's last are used, or
            integer or Boolean classes [B]. A tuple is read by its first item.
        labels: The name of each class; by default its number.
        threshold: For a module with one score a word: above this the class is True.
        pad: A token id to pad with on the right, if `forward` honours `lengths`. It makes for
            fewer calls. By default a batch holds words of one length.
        empty_label: The label of the empty word, which the module is then never asked.
        max_length: The most tokens that the module takes.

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
    ) -> None:
        require_modules("TorchModule", "torch")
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
        super().__init__(network, empty_label)
        self._unpadded = replace(network, padding=None)
        self._batch_check = BatchCheck(self._unpadded.scores)

    def __call__(self, words: Words, /) -> list[Label]:
        """Return one label for each word.

        Raises:
            ExtractionError: For a symbol that the module cannot read, a word that is too long, and
                an output that has the wrong shape, holds NaN or depends on the rest of the batch.
        """
        labels = super().__call__(words)
        self._batch_check.on_words(words)
        return labels

    def longest_word(self, alphabet: Sequence[str], /) -> int | None:
        """Return a length up to which every word fits `max_length`, or None without one.

        Raises:
            ExtractionError: If the encoding lacks a symbol or gives two the same tokens, or if
                padding or the rest of the batch changes the module's output.
        """
        longest = super().longest_word(alphabet)
        if longest != 0:
            self._batch_check.on_alphabet(alphabet, longest)
            if self._network.padding:
                call_model(self._check_padding, probe_words(alphabet, longest))
        return longest

    def _check_padding(self, words: list[Word]) -> None:
        if not alike(self._network.scores(words), self._unpadded.scores(words)):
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
