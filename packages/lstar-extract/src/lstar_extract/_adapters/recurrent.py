"""Recurrent torch modules, with their start state and step exposed.

Shapes: B or N words, T symbols, C classes, D numbers in a flattened state.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, final

import numpy as np

from .._base.errors import ExtractionError
from .._base.protocols import Floats, Label, Word
from .batching import Padding
from .encoding import TableEncoding
from .network import Classifier, Network
from .readout import Readout, output_rows
from .running import alike, check_module, device_of, evaluating

if TYPE_CHECKING:
    from torch import Tensor, nn

# A word leaves the batch when it ends, so padding costs nothing.
_TOKENS_PER_BATCH = 1 << 18


@final
class RecurrentModule(Classifier):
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
        name: Vouches for the model's code, so that a cache is trusted. Change it with the code.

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
        name: str | None = None,
    ) -> None:
        check_module(module, "RecurrentModule")
        self._stepping, self._forward = Stepping(module, start, step, output), forward
        network = Network(
            module=module,
            encoding=TableEncoding(encoding),
            forward=self._read,
            readout=Readout(labels, threshold),
            padding=Padding(0, slack=_TOKENS_PER_BATCH),
            batch_tokens=_TOKENS_PER_BATCH,
        )
        super().__init__(network, None, name)

    def start_state(self) -> Floats:
        """Return the flattened state before any symbol, [D]."""
        with evaluating(self._module):
            return _array(self._stepping.starts(1)[0])

    def step(self, states: Floats, symbols: Sequence[str], /) -> Floats:
        """Return the [N, D] states after state i of the [N, D] `states` has read symbol i."""
        tokens = np.array(self._network.encoding([symbols])[0], np.int64)
        with evaluating(self._module):
            return _array(self._stepping.advance(*map(self._stepping.tensor, (states, tokens))))

    def label_states(self, states: Floats, /) -> list[Label]:
        """Return the label of a word that ends in each of the [N, D] `states`."""
        with evaluating(self._module):
            return self._network.readout(self._stepping.scores(self._stepping.tensor(states)))

    def _identity(self) -> list[object]:
        return [*super()._identity()[:2], [self._network.encoding.identity()]]

    def _read_layers(self, tokens: Tensor, lengths: Tensor) -> dict[str, Tensor]:
        return {"state": self._last_states(tokens, lengths)}

    def _read(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        return self._stepping.scores(self._last_states(tokens, lengths))

    def _last_states(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        """The flat states after words [B, T] that come longest first."""
        rows, sizes = self._stepping.starts(len(tokens)).clone(), lengths.numpy()
        for position, column in enumerate(tokens.T.contiguous()):
            live = np.count_nonzero(sizes > position)
            rows[:live] = self._stepping.advance(rows[:live], column[:live])
        return rows

    def _check_wiring(self, words: list[Word]) -> None:
        stepped, call = self._network.scores(words), self._forward
        if call is None:
            return
        whole = replace(
            self._network,
            forward=lambda tokens, n: output_rows(call(tokens, n), len(n), n),
            padding=None,
        )
        if not alike(stepped, whole.scores(words)):
            raise ExtractionError(
                f"On words such as {words[-1]}, start, step and output do not give the scores of "
                "forward. Check the start state and the embedding."
            )


class Stepping:
    """A module's start, step and output on flat states [B, D]. Call them under `evaluating`.

    Two start states show the layout: the axis whose size follows the count is the batch axis.
    """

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
            self._example, other = start(2), start(3)
        self._parts: list[tuple[int, Tensor]] = []  # the batch axis, and one word's part
        for two, three in zip(_leaves(self._example), _leaves(other), strict=True):
            sizes = list(zip(two.shape, three.shape, strict=True))
            if [pair for pair in sizes if pair[0] != pair[1]] != [(2, 3)]:
                raise ExtractionError(
                    f"start(2) gave shape {list(two.shape)} and start(3) {list(three.shape)}. "
                    "start(n) must return the start state of n words, along one axis."
                )
            axis = sizes.index((2, 3))
            self._parts.append((axis, two.select(axis, 0)))
        self._widths = [part.numel() for _, part in self._parts]

    def tensor(self, array: Any) -> Tensor:
        import torch

        return torch.tensor(array, device=device_of(self._module))

    def starts(self, count: int) -> Tensor:
        return self._flatten(self._start(count), count).to(device_of(self._module))

    def advance(self, rows: Tensor, tokens: Tensor) -> Tensor:
        return self._flatten(self._step(self._restore(rows), tokens), len(rows))

    def scores(self, rows: Tensor) -> Tensor:
        return output_rows(self._output(self._restore(rows)), len(rows))

    def _flatten(self, state: Any, count: int) -> Tensor:
        """The state of `count` words as rows, [count, D]."""
        import torch

        leaves = list(_leaves(state))
        found = [list(leaf.shape) for leaf in leaves]
        wanted = [[*part.shape[:axis], count, *part.shape[axis:]] for axis, part in self._parts]
        if found != wanted:
            raise ExtractionError(
                f"step returned tensors of shapes {found}, but start gives {wanted}. It must "
                "return the next state alone, without the module's output."
            )
        rows = [
            leaf.movedim(axis, 0).reshape(count, part.numel())
            for leaf, (axis, part) in zip(leaves, self._parts, strict=True)
        ]
        return rows[0] if len(rows) == 1 else torch.cat(rows, dim=1)

    def _restore(self, rows: Tensor) -> Any:
        """The rows [B, D] in the shapes, types and nesting that the module uses."""
        leaves = (
            piece.reshape(len(rows), *part.shape).movedim(0, axis).to(part.dtype).contiguous()
            for piece, (axis, part) in zip(
                rows.split_with_sizes(self._widths, dim=1), self._parts, strict=True
            )
        )
        return _nest(self._example, leaves)


def _leaves(state: Any) -> Iterator[Tensor]:
    if isinstance(state, tuple | list):
        for part in state:
            yield from _leaves(part)
    elif hasattr(state, "movedim"):
        yield state
    else:
        raise ExtractionError(
            f"A state must be a tensor, or tuples and lists of them, not {type(state).__name__}."
        )


def _nest(example: Any, leaves: Iterator[Tensor]) -> Any:
    if not isinstance(example, tuple | list):
        return next(leaves)
    build = getattr(example, "_make", type(example))  # a named tuple takes no iterable
    return build([_nest(part, leaves) for part in example])


def _array(rows: Tensor) -> Floats:
    return np.array(rows.float().cpu().numpy(), np.float32)
