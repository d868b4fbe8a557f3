"""The recurrence through the kernel behind `nn.LSTM`, `nn.GRU` and `nn.RNN`, run by run."""

import torch
from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.recurrence.reference import is_gru

MOST_STEPS = 65_535


def _one_run(
    x: Tensor, projection: Tensor, weight: Tensor, bias: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, ...]:
    # cuDNN wants the two matrices and two biases in one buffer, and warns if it has to make that.
    fan = weight.shape[0]
    flat = torch.cat([projection.flatten(), weight.flatten(), bias])
    first, second, *biases = torch.split(flat, [projection.numel(), weight.numel(), fan, fan])
    parameters = [first.view(fan, -1), second.view(fan, -1), *biases]
    # Biases, layers, dropout, whether to keep what a backward needs, two directions, batch first.
    options = (True, 1, 0.0, torch.is_grad_enabled(), False, True)
    if cell is None:
        layer = torch.gru if is_gru(weight) else torch.rnn_tanh
        return layer(x, hidden[None].to(x.dtype).contiguous(), parameters, *options)
    state = [part[None].to(x.dtype).contiguous() for part in (hidden, cell)]
    return torch.lstm(x, state, parameters, *options)


def recurrence(
    inputs: Tensor, tokens: Tensor | None, weight: Tensor, hidden: Tensor, cell: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """See `reference.recurrence`.

    cuDNN always projects its input, so it gets one-hot rows with the table, or else the identity.
    """
    runs, fan, width = weight.shape
    bias = weight.new_zeros(runs, 2 * fan)
    if is_gru(weight):
        gates, inner, candidate = torch.split(inputs, [2 * width, width, width], dim=-1)
        bias = F.pad(inner.flatten(1, -2)[:, 0], (2 * fan - width, 0))
        inputs = torch.cat([gates, candidate], dim=-1)
    if tokens is None:
        x = inputs
        projection = torch.eye(fan, device=x.device, dtype=x.dtype).expand(runs, -1, -1)
    else:
        rows = torch.arange(inputs.shape[1], device=inputs.device)
        x, projection = (tokens[..., None] == rows).to(inputs.dtype), inputs.mT
    cells = [None] * runs if cell is None else cell.unbind()
    each = zip(*(of.unbind() for of in (x, projection, weight, bias, hidden)), cells, strict=True)
    outputs, last, *rest = zip(*(_one_run(*run) for run in each), strict=True)
    return torch.stack(outputs), torch.cat(last), torch.cat(rest[0]) if rest else None
