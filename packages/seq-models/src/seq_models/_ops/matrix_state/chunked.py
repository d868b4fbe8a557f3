"""The recurrence as matrix products within chunks, and a loop over the chunks alone.

The writes of a chunk depend on one another through a unit triangular system, which is solved for
all chunks at once (Yang et al. 2024). Time O(T N D (D + L)) for chunks of L writes. Shapes are
static and nothing waits for the device, so a CUDA graph can hold it.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from seq_models._ops.matrix_state.reference import rms_norm, unpack

CHUNK_WRITES = 32
_LEAST_DECAY = 1e-12


def _spans(decay: Tensor) -> Tensor:
    """[..., L] -> [..., L + 1, L + 1]: at [i, j] the product of decays j to i - 1, for j <= i.

    A decay may be zero or negative. Each span is summed by itself, because a difference of running
    logarithms would lose the gradient of a small decay.
    """
    decay = F.pad(decay + _LEAST_DECAY * (decay.abs() < _LEAST_DECAY / 2), (1, 0), value=1.0)
    logs = decay.abs().log()[..., None].expand(*decay.shape, decay.shape[-1]).tril(-1).cumsum(-2)
    signs = (1 - 2 * ((decay < 0).cumsum(-1) % 2)).to(decay.dtype)
    return logs.exp() * (signs[..., None] * signs[..., None, :]).tril()


def matrix_state(
    qkv: Tensor, strength: Tensor, decay: Tensor | None, state: Tensor, erase: bool
) -> tuple[Tensor, Tensor]:
    """See `reference.matrix_state`."""
    length, writes = qkv.shape[2], strength.shape[4]
    size = min(length, max(1, CHUNK_WRITES // writes))

    def chunks(x: Tensor, blank: float = 0.0) -> Tensor:
        """[R, B, T, H, N, :] -> [R, B, H, chunks, size N, :]. A blank token changes nothing."""
        x = F.pad(x.transpose(2, 3), (0, 0, 0, 0, 0, -length % size), value=blank)
        return torch.unflatten(x, 3, (-1, size)).flatten(4, 5)

    with torch.autocast(qkv.device.type, enabled=False):
        q, k, v = unpack(qkv, erase)
        q, k, v = chunks(q[..., None, :]), chunks(k), chunks(v)
        beta, state = chunks(strength[..., None].to(k.dtype)), state.to(k.dtype)
        if decay is None:
            spans = k.new_ones(1, 1, 1, 1, size * writes + 1, size * writes + 1).tril()
        else:
            of_writes = F.pad(decay[..., None].to(k.dtype), (0, writes - 1), value=1.0)
            spans = _spans(chunks(of_writes[..., None], 1.0)[..., 0])
        from_start, between = spans[..., 1:, :1], spans[..., 1:, 1:]
        # What is written is `fresh - recall @ S`, for the state S at the chunk's start.
        fresh, recall = beta * v, None
        if erase:
            overlaps = (beta * k) @ k.mT * between
            sides = torch.cat([fresh, beta * from_start * k], dim=-1)
            solved = torch.linalg.solve_triangular(overlaps, sides, upper=False, unitriangular=True)
            fresh, recall = solved.chunk(2, dim=-1)
        to_end = k.mT * between[..., -1:, :]
        kept = from_start[..., -1:, :] * torch.eye(k.shape[-1], dtype=k.dtype, device=k.device)
        kept = kept.expand(*k.shape[:4], -1, -1) if recall is None else kept - to_end @ recall
        states = [state]
        for transition, added in zip(kept.unbind(3), (to_end @ fresh).unbind(3), strict=True):
            states.append(transition @ states[-1] + added)
        starts = torch.stack(states[:-1], dim=3)
        written = fresh if recall is None else fresh - recall @ starts
        last = slice(writes - 1, None, writes)  # a token reads after its last write
        out = from_start[..., last, :] * q @ starts + q @ k.mT * between[..., last, :] @ written
    return rms_norm(out).flatten(3, 4)[:, :, :, :length].transpose(2, 3).to(qkv.dtype), states[-1]
