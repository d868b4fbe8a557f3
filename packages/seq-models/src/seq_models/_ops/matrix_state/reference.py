"""The matrix-state recurrence, one token after another. Time O(T N D^2) for each head."""

import torch
from torch import Tensor

# Added to the squared length of a query or key, and to the mean square of what is read.
EPSILON, READ_EPSILON = 1e-6, 1e-5


def precise(x: Tensor) -> Tensor:
    """x in float32, or in float64 if it is so already."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def unpack(qkv: Tensor, unit: bool) -> tuple[Tensor, Tensor, Tensor]:
    """[..., 1 + 2 N, D] -> the query [..., D], keys and values [..., N, D]."""
    writes = qkv.shape[-2] // 2
    directions, values = torch.split(precise(qkv), [1 + writes, writes], dim=-2)
    if unit:
        directions = directions * (directions.square().sum(-1, keepdim=True) + EPSILON).rsqrt()
    return directions[..., 0, :], directions[..., 1:, :], values


def rms_norm(read: Tensor) -> Tensor:
    """Give each row [..., D] a mean square of 1."""
    return read * (read.square().mean(-1, keepdim=True) + READ_EPSILON).rsqrt()


def matrix_state(
    qkv: Tensor, strength: Tensor, decay: Tensor | None, state: Tensor, erase: bool
) -> tuple[Tensor, Tensor]:
    """Run one layer over a whole sequence. Gradients reach every floating-point argument.

    A token multiplies the state S by its decay, makes its N writes, and reads S^T q. A write adds
    beta k v^T, or with `erase` beta k (v - S^T k)^T, which is the delta rule.

    Args:
        qkv: [R, B, T, H, 1 + 2 N, D], a query, N keys and N values.
        strength: [R, B, T, H, N], the beta of each write.
        decay: [R, B, T, H], from -1 to 1. None means 1.
        state: [R, B, H, D, D] before the first token, with a row for each entry of a key.
        erase: whether a write first removes what its key holds. Queries and keys are then scaled
            to length 1, as the delta rule needs.

    Returns:
        The RMS norm of what each token reads, [R, B, T, H, D] in the dtype of qkv, and the last
        state, which has at least the precision of float32.
    """
    queries, keys, values = unpack(qkv, erase)
    state, outputs = state.to(keys.dtype), []
    decays = [None] * qkv.shape[2] if decay is None else decay.unbind(2)
    tokens = (x.unbind(2) for x in (queries, keys, values, strength))
    for a, query, *of_writes in zip(decays, *tokens, strict=True):
        if a is not None:
            state = a[..., None, None] * state
        for key, value, beta in zip(*(x.unbind(3) for x in of_writes), strict=True):
            change = value - (key[..., None] * state).sum(-2) if erase else value
            state = state + key[..., None] * (beta[..., None] * change)[..., None, :]
        outputs.append((query[..., None] * state).sum(-2))
    return rms_norm(torch.stack(outputs, dim=2)).to(qkv.dtype), state
