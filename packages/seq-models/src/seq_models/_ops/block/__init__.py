"""A whole transformer block in two kernels around attention, on a GPU, for those who opt in."""

import torch
from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.attention import LARGEST_HEAD
from seq_models._ops.attention.reference import attention
from seq_models._ops.dense import affine
from seq_models._ops.dropout import Dropout, Mask
from seq_models._ops.lookup import select_rows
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
from seq_models._ops.standardize import reference as standardize


def reference(
    x: Tensor,
    positions: Tensor | None,
    heads: int,
    rope_base: float | None,
    of_weights: Mask | None,
    of_mlp: Mask | None,
    *layers: Tensor,
) -> Tensor:
    """The rows [R, B, Q, C] that leave the block. Gradients reach x and the layers.

    Args:
        x: [R, B, T, C].
        positions: [R, B, Q], as in `attention`. None means all rows.
        heads: the number of attention heads.
        rope_base: as in `attention`.
        of_weights: dropout on the attention weights [R, B, H, Q, T].
        of_mlp: dropout on the MLP's output [R, B, 1, Q, C].
        *layers: a weight [R, I, O] and then a bias [R, O] for each of four layers: the queries,
            keys and values side by side, attention's output, and the MLP's two. A normalisation's
            gain and shift are folded into the layer that follows it.
    """
    qkv, output, up, down = (layers[n : n + 2] for n in range(0, 8, 2))
    q, k, v = affine(standardize(x), qkv[0], qkv[1]).chunk(3, dim=-1)
    q, k, v = (
        rows.reshape(*rows.shape[:3], heads, -1) for rows in (select_rows(q, positions), k, v)
    )
    mixed = attention(q, k, v, positions, rope_base, of_weights).flatten(3)
    x = select_rows(x, positions) + affine(mixed, *output)
    added = affine(F.gelu(affine(standardize(x), *up)), *down)
    return x + (added if of_mlp is None else of_mlp(added[:, :, None]).squeeze(2))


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
        return disagreement(backend, reference, arguments, variant.device)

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
    """See `reference`. None if no kernel may run, as after a failed check."""
    variant = _variant(x, heads, dropout=of_weights is not None)
    cast = (p.float() if n % 2 else p.to(variant.dtype) for n, p in enumerate(layers))
    arguments = (x.to(variant.dtype), positions, heads, rope_base, of_weights, of_mlp, *cast)
    rows: Tensor | None = _selector.run(backends(variant), variant, *arguments)
    return rows
