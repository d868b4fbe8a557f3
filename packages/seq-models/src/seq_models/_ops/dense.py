"""A dense layer with a run axis."""

import torch
from torch import Tensor


def affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """x [R, ..., I] times weight [R, I, O], plus bias [R, O]."""
    if x.is_cuda and x.ndim == 4 and x.shape[2] > x.shape[3]:
        return affine_by_row(x, weight, bias)
    rows = x.flatten(1, -2)
    product = rows.bmm(weight) if bias is None else torch.baddbmm(bias[:, None], rows, weight)
    return product.view(*x.shape[:-1], weight.shape[-1])


def affine_by_row(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """The same for x [R, B, T, I] as R B products.

    A weight's gradient is then a sum of B short products, where one long one would occupy a single
    block of a GPU.
    """
    batch = x.shape[1]
    biases = None if bias is None else _for_each_row(bias, batch)
    product = affine(x.flatten(0, 1), _for_each_row(weight, batch), biases)
    return torch.unflatten(product, 0, (-1, batch))


def _for_each_row(parameter: Tensor, batch: int) -> Tensor:
    return parameter[:, None].expand(-1, batch, *parameter.shape[1:]).flatten(0, 1)
