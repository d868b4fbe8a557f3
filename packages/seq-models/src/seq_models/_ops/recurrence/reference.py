"""The Elman, GRU and LSTM recurrences, one step after another. Time O(T B H^2) for each run."""

import torch
from torch import Tensor

from seq_models._ops.lookup import lookup


def is_gru(weight: Tensor) -> bool:
    return weight.shape[-2] == 3 * weight.shape[-1]


def recurrence(
    inputs: Tensor, tokens: Tensor | None, weight: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Run one layer over a whole sequence. Gradients reach every floating-point argument.

    Args:
        inputs: the input projection with its biases, [R, B, T, G H]; or, with `tokens`, a table
            [R, V, G H] of it. G is 1 for the Elman cell, and 4 for the LSTM (order i, f, g, o).
            It is 4 for the GRU too: r, z, the candidate's recurrent bias, and its input.
            That bias is the same in all of a run's rows, and only the sum of its gradients counts.
        tokens: [R, B, T] int64 rows of the table, or None.
        weight: [R, G H, H], the recurrent weights; [R, 3 H, H] selects the GRU.
        hidden: [R, B, H], the state before the first step.
        cell: [R, B, H] for the LSTM, else None.

    Returns:
        The hidden state after every step [R, B, T, H], the last hidden state and the last cell.
    """
    if tokens is not None:
        inputs = lookup(inputs, tokens)
    outputs = []
    for step in inputs.unbind(2):
        gates = step[..., : weight.shape[1]] + hidden @ weight.mT
        if is_gru(weight):
            r, z, m = gates.chunk(3, dim=-1)
            candidate = (step[..., weight.shape[1] :] + r.sigmoid() * m).tanh()
            hidden = candidate + z.sigmoid() * (hidden - candidate)
        elif cell is None:
            hidden = gates.tanh()
        else:
            i, f, g, o = gates.chunk(4, dim=-1)
            cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
            hidden = o.sigmoid() * cell.tanh()
        outputs.append(hidden)
    return torch.stack(outputs, dim=2), hidden, cell
