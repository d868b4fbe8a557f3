"""Inputs with their answers, as the arrays that a trainer reads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icl_data._splits import item_of, selected_rows

Integers: TypeAlias = NDArray[np.int64]

BLANK = "_"


@dataclass(frozen=True, eq=False, repr=False)
class FormalSet:
    """N inputs with their answers. A torch DataLoader takes it as it is.

    Attributes:
        token_names: The symbol of each token. The last is the blank, which also pads.
        class_names: The answer that each class stands for.
        tokens: int64 [N, T].
        lengths: int64 [N], the blanks for the answer included.
        positions: int64 [N, Q]: the columns at which an answer is due; -1 pads.
        targets: int64 [N, Q]: the classes of those answers; -1 pads.
        input_lengths: int64 [N], the symbols before the first blank. It is None if the answers
            are due within the input.
    """

    token_names: tuple[str, ...]
    class_names: tuple[str, ...]
    tokens: Integers
    lengths: Integers
    positions: Integers
    targets: Integers
    input_lengths: Integers | None = None

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, index: SupportsIndex) -> dict[str, Integers]:
        """One row of `tokens`, `lengths`, `positions` and `targets`, under those names."""
        return item_of(self, index)

    def __repr__(self) -> str:
        return f"<FormalSet of {len(self)} rows of up to {self.tokens.shape[1]} tokens>"

    @property
    def row_weights(self) -> NDArray[np.float64] | None:
        """[N] weights for the rows' accuracies, under which a long answer counts no more.

        Weighted so, the accuracy is the mean over the input lengths of the token accuracy at each.
        """
        if self.input_lengths is None:
            return None
        sizes, answers = self.input_lengths, (self.targets >= 0).sum(axis=1)
        return np.asarray(answers * np.bincount(sizes)[sizes] / np.bincount(sizes, answers)[sizes])

    def example(self, row: int) -> tuple[list[str], list[str]]:
        """The symbols of that row's input, and of its answers."""
        length = (self.lengths if self.input_lengths is None else self.input_lengths)[row]
        answers = [self.class_names[target] for target in self.targets[row] if target >= 0]
        return [self.token_names[token] for token in self.tokens[row, :length]], answers

    def subset(self, rows: slice | ArrayLike) -> "FormalSet":
        """The rows that a slice, a list of row numbers or a Boolean mask [N] selects."""
        chosen = selected_rows(rows, len(self))
        return replace(self, **{name: a[chosen] for name, a in pack_formal(self)[1].items()})


def pack_formal(data: FormalSet) -> tuple[dict[str, Any], dict[str, Any]]:
    arrays = {name: value for name, value in vars(data).items() if isinstance(value, np.ndarray)}
    return {"token_names": data.token_names, "class_names": data.class_names}, arrays


def unpack_formal(record: Mapping[str, Any], arrays: Mapping[str, Integers]) -> FormalSet:
    return FormalSet(tuple(record["token_names"]), tuple(record["class_names"]), **arrays)


def followed_by_blanks(
    symbols: tuple[str, ...], classes: tuple[str, ...], inputs: Integers, answers: Integers
) -> FormalSet:
    """Each input, and then a blank for each of its answers. Both arrays are padded with -1."""
    sizes, due = (inputs >= 0).sum(axis=1), answers >= 0
    lengths = sizes + due.sum(axis=1)
    tokens = np.full((len(inputs), lengths.max()), len(symbols), np.int64)
    np.copyto(tokens[:, : inputs.shape[1]], inputs, where=inputs >= 0)
    positions = np.where(due, sizes[:, None] + np.arange(answers.shape[1]), -1)
    blank = BLANK * (1 + max((len(s) for s in symbols if not s.strip(BLANK)), default=0))
    return FormalSet((*symbols, blank), classes, tokens, lengths, positions, answers, sizes)


def moved_left(values: Integers, keep: NDArray[np.bool_]) -> Integers:
    """The kept values of each row in their order, padded with -1."""
    counts = keep.sum(axis=1, keepdims=True)
    result = np.full((len(values), counts.max()), -1, np.int64)
    result[np.arange(result.shape[1]) < counts] = values[keep]
    return result
