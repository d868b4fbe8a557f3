"""A whole transformer block in two kernels around attention, on a GPU, for those who opt in."""

import torch
from torch import Tensor

from seq_models._ops.attention import LARGEST_HEAD
from seq_models._ops.block import reference
from seq_models._ops.dropout import Dropout, Mask
from seq_models._ops.parity import Operator, disagreement, normal
from seq_models._ops.selection import (
    KERNEL_DTYPES,
    Selector,
    Variant,
    lazily,
    opted_in,
    working_dtype,
)
from seq_models._ops.standardize import WIDTHS


def backends(variant: Variant) -> dict[str, Operator]:
    """Those that can run this variant."""
    sized = variant.width in WIDTHS and variant.size <= LARGEST_HEAD
    able = opted_in("fused-block") and sized and variant.dtype in KERNEL_DTYPES
    return {"triton": lazily("block.fused", "block")} if able else {}


def random_layers(variant: Variant, runs: int, hidden: int) -> list[Tensor]:
    """Weights and biases on the CPU, in the dtypes that the backends take."""
    width, layers = variant.width, []
    for n, shape in enumerate(
        [(width, 3 * width), (width, width), (width, hidden), (hidden, width)]
    ):
        layers.append((normal(20 + n, runs, *shape) * shape[0] ** -0.5).to(variant.dtype))
        layers.append(normal(30 + n, runs, shape[1]) / 2)
    return layers


def error(
    backend: Operator, variant: Variant, length: int = 139, queries: int = 70, hidden: int = 83
) -> float:
    """The backend's relative error on all rows and on scored rows. The sizes leave ragged tiles."""
    heads, layers = variant.width // variant.size, random_layers(variant, 2, hidden)
    x = (normal(7, 2, 2, length, variant.width) + normal(8, 2, 2, length, 1)).to(variant.dtype)
    scored = normal(9, 2, 2, queries).mul(1e4).long() % length
    dropout = Dropout(0.25, normal(10, 2, 2).mul(1e4).long().abs())

    def of(positions: Tensor | None) -> float:
        rows = torch.arange(length, device="cpu") if positions is None else positions
        sites = ((range(1, heads + 1), length), (range(1), variant.width))
        masks = [dropout.mask(at, rows, size) if variant.dropout else None for at, size in sites]
        arguments = (x, positions, heads, None if variant.size % 2 else 1e4, *masks, *layers)
        return disagreement(backend, reference.block, arguments, variant.device)

    return max(of(None), of(scored))


# In place of the reference, the caller runs the block operator by operator, each on its kernel.
_selector = Selector("block", lambda *_: None, error)


def _variant(x: Tensor, heads: int, *, dropout: bool = False) -> Variant:
    width = x.shape[-1]
    return Variant(x.device, working_dtype(x), width // heads, dropout=dropout, width=width)


def covers(x: Tensor, heads: int) -> bool:
    """Whether `block` has a kernel for rows [..., C] like these."""
    return x.is_cuda and bool(backends(_variant(x, heads)))


def block(
    x: Tensor,
    positions: Tensor | None,
    heads: int,
    rope_base: float | None,
    of_weights: Mask | None,
    of_mlp: Mask | None,
    *layers: Tensor,
) -> Tensor | None:
    """See `reference.block`. None if no kernel may run, as after a failed check."""
    variant = _variant(x, heads, dropout=of_weights is not None)
    cast = (p.float() if n % 2 else p.to(variant.dtype) for n, p in enumerate(layers))
    arguments = (x.to(variant.dtype), positions, heads, rope_base, of_weights, of_mlp, *cast)
    rows: Tensor | None = _selector.run(backends(variant), variant, *arguments)
    return rows
