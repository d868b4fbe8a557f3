"""The choice of a path, by the tensors' device, type and size."""

from torch import Tensor

from seq_models._ops.matrix_state import chunked, cpu, cuda, reference
from seq_models._ops.selection import KERNEL_DTYPES
from seq_models._ops.simd import is_eager


def matrix_state(
    qkv: Tensor, strength: Tensor, decay: Tensor | None, state: Tensor, erase: bool
) -> tuple[Tensor, Tensor]:
    """`reference.matrix_state`, on the fastest path for these tensors."""
    if qkv.is_cpu and qkv.dtype in KERNEL_DTYPES and is_eager():
        return cpu.matrix_state(qkv, strength, decay, state, erase)
    if qkv.shape[2] == 1:  # as in decoding
        return reference.matrix_state(qkv, strength, decay, state, erase)
    if qkv.is_cuda:
        return cuda.matrix_state(qkv, strength, decay, state, erase)
    return chunked.matrix_state(qkv, strength, decay, state, erase)
