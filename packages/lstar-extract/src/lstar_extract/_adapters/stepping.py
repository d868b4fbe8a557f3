"""A recurrent module's start, step and output, on states that are flat rows [words, D]."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._base.errors import ExtractionError
from .inference import device_of, evaluating
from .readout import output_rows
from .state_layout import StateLayout

if TYPE_CHECKING:
    from torch import Tensor, nn


class Stepping:
    """Call its methods under `evaluating`."""

    def __init__(
        self,
        module: nn.Module,
        start: Callable[[int], Any],
        step: Callable[[Any, Tensor], Any],
        output: Callable[[Any], Any],
    ) -> None:
        if not callable(start):
            raise ExtractionError(
                "start must be a function from a number of words to their start state, such as "
                "lambda n: torch.zeros(1, n, hidden)."
            )
        self._module, self._start, self._step, self._output = module, start, step, output
        with evaluating(module):
            self._layout = StateLayout(start)

    def tensor(self, array: Any) -> Tensor:
        import torch

        return torch.tensor(array, device=device_of(self._module))

    def starts(self, count: int) -> Tensor:
        return self._layout.flatten(self._start(count), count).to(device_of(self._module))

    def advance(self, rows: Tensor, tokens: Tensor) -> Tensor:
        return self._layout.flatten(self._step(self._layout.restore(rows), tokens), len(rows))

    def scores(self, rows: Tensor) -> Tensor:
        return output_rows(self._output(self._layout.restore(rows)), len(rows))
