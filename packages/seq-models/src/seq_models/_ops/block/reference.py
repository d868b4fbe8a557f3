"""A pre-norm transformer block, written plainly."""

from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.attention.reference import attention
from seq_models._ops.dense import affine
from seq_models._ops.dropout import Mask
from seq_models._ops.lookup import select_rows
from seq_models._ops.standardize import reference as standardize


def block(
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
