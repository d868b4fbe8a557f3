"""The Elman and LSTM recurrences over a whole sequence."""

from torch import Tensor

from seq_models._ops.recurrence import reference


def recurrence(
    inputs: Tensor, tokens: Tensor | None, weight: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """`reference.recurrence`, on the fastest path for these tensors."""
    return reference.recurrence(inputs, tokens, weight, hidden, cell)
