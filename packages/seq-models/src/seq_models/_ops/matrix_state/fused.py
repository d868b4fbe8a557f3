"""The matrix-state recurrence through the Triton kernels."""

from typing import Any

import torch
import triton
from torch import Tensor
from torch.autograd.function import once_differentiable

from seq_models._ops.matrix_state import kernels

# A tile's side, and the warps that hold it.
_WARPS = {16: 1, 32: 2, 64: 8}


def _block(qkv: Tensor) -> int:
    return min(block for block in _WARPS if block >= qkv.shape[5])


def _launch(kernel: Any, tensors: tuple[Tensor, ...], *flags: bool) -> None:
    """The first tensor is qkv."""
    (runs, batch, length, heads, packed, size), block = tensors[0].shape, _block(tensors[0])
    sizes = (length, heads, packed // 2, size, *map(int, flags))
    kernel[(runs * batch * heads,)](*tensors, *sizes, BLOCK=block, num_warps=_WARPS[block])


def _aligned(x: Tensor) -> Tensor:
    """An unaligned tensor would need a kernel of its own."""
    return x.clone(memory_format=torch.contiguous_format) if x.storage_offset() else x.contiguous()


class _Walk(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, qkv: Tensor, beta: Tensor, decay: Tensor, start: Tensor, erase: bool, keep: bool
    ) -> tuple[Tensor, Tensor]:
        inputs = tuple(map(_aligned, (qkv, beta, decay)))
        spans = triton.cdiv(beta.shape[2] * beta.shape[4], kernels.SPAN) if keep else 1
        starts = start.new_empty(*start.shape[:3], spans, _block(qkv) ** 2)
        state = start.clone(memory_format=torch.contiguous_format)
        out = qkv.new_empty(*qkv.shape[:4], qkv.shape[5])
        _launch(kernels.forward, (*inputs, state, starts, out), erase, keep)
        ctx.save_for_backward(*inputs, starts)
        ctx.erase = erase
        return out, state

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor, d_last: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, starts = ctx.saved_tensors
        d_state = d_last.clone(memory_format=torch.contiguous_format)
        gradients = (*map(torch.empty_like, inputs), d_state)
        scratch = starts.new_empty(*starts.shape[:3], kernels.SPAN, starts.shape[4])
        tensors = (*inputs, starts, _aligned(d_out), *gradients, scratch)
        _launch(kernels.backward, tensors, ctx.erase)
        return *gradients, None, None


def matrix_state(
    qkv: Tensor, strength: Tensor, decay: Tensor | None, state: Tensor, erase: bool
) -> tuple[Tensor, Tensor]:
    """See `reference.matrix_state`. D is at most 64, and qkv is float32 or bf16."""
    if decay is None:
        decay = strength.new_ones(strength.shape[:4])
    others = (x.float() for x in (strength, decay, state))
    out, last = _Walk.apply(qkv, *others, erase, torch.is_grad_enabled())  # type: ignore[no-untyped-call]
    return out, last
