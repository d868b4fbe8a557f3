"""A recurrent state of any shape as one flat row for each word, and back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from .._base.errors import ExtractionError

if TYPE_CHECKING:
    from torch import Tensor


class StateLayout:
    """Learned from two start states: the axis whose size follows the count is the batch axis."""

    def __init__(self, start: Callable[[int], Any]) -> None:
        self._example = start(2)
        self._parts: list[tuple[int, Tensor]] = []  # the batch axis, and one word's part
        for two, three in zip(_leaves(self._example), _leaves(start(3)), strict=True):
            sizes = list(zip(two.shape, three.shape, strict=True))
            if [pair for pair in sizes if pair[0] != pair[1]] != [(2, 3)]:
                raise ExtractionError(
                    f"start(2) gave shape {list(two.shape)} and start(3) {list(three.shape)}. "
                    "start(n) must return the start state of n words, along one axis."
                )
            axis = sizes.index((2, 3))
            self._parts.append((axis, two.select(axis, 0)))
        self._widths = [part.numel() for _, part in self._parts]

    def flatten(self, state: Any, count: int) -> Tensor:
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

    def restore(self, rows: Tensor) -> Any:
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
