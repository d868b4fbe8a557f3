"""`python kernel_compilation.py ARCH` compiles every launchable kernel; no GPU is needed.

The product's own launch code runs on CPU tensors, and each launch compiles in place of running.
So what is compiled is what a GPU would be given, with the same specialisations. Prints JSON.
"""

import itertools
import json
import os
import re
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from seq_models._ops import adamw, attention, block, recurrence, standardize
from seq_models._ops.dropout import Dropout
from seq_models._ops.matrix_state import fused as matrix_state
from seq_models._ops.parity import forward_and_backward
from seq_models._ops.recurrence import tiling
from seq_models._ops.selection import KERNEL_DTYPES, VARIABLE, Variant

CPU = torch.device("cpu")
# What a block may use on an A100, an RTX 3090 and an H100.
SHARED_BYTES = {80: 163 * 1024, 86: 99 * 1024, 90: 227 * 1024}


class AbsentGPU:
    def __init__(self, arch):
        self.arch = arch

    def get_current_target(self):
        return GPUTarget("cuda", self.arch, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def both_ways(backend, *arguments):
    forward_and_backward(backend, arguments, lambda _, out: torch.ones_like(out))
    with torch.no_grad():
        backend(*arguments)


def launch_matrix_state(n):
    for dtype, size in itertools.product(KERNEL_DTYPES, (n, 32, 33)):
        qkv, strength = (
            torch.zeros(1, n, n, n, 1 + 2 * n, size, dtype=dtype),
            torch.zeros(1, n, n, n, n),
        )
        state = torch.zeros(1, n, n, size, size)
        both_ways(matrix_state.matrix_state, qkv, strength, None, state, True)
        both_ways(matrix_state.matrix_state, qkv, strength, strength[..., 0], state, False)


def launch_everything(n):
    """Every size that is free to vary is n."""
    launch_matrix_state(n)
    variant = Variant(CPU, torch.float32)
    adamw.error(adamw.backends(variant)["triton"], variant, size=n)
    for dtype, size in itertools.product(KERNEL_DTYPES, (8, 12, 16, 24, 32)):
        backend = attention.backends(Variant(CPU, dtype, size))["triton"]
        q, k, v = torch.zeros(1, n, n, 3, n, size, dtype=dtype).unbind(3)
        mask = Dropout(0.5, torch.zeros(1, n, dtype=torch.int64)).mask(range(n), torch.arange(n), n)
        both_ways(backend, q, k, v, None, 1e4)
        both_ways(backend, q, k, v, None, 1e4, mask)
        both_ways(backend, q, k, v, torch.zeros(1, n, n, dtype=torch.int64), None)
    for dtype, size in itertools.product(KERNEL_DTYPES, standardize.WIDTHS):
        backend = standardize.backends(Variant(CPU, dtype, size))["triton"]
        both_ways(backend, torch.zeros(n * size + 1, dtype=dtype)[1:].view(n, size))
    for dtype, size, gates in itertools.product(KERNEL_DTYPES, (5, *tiling.WIDTHS), (1, 3, 4)):
        inputs = torch.zeros(1, n, n, (4 if gates > 1 else 1) * size, dtype=dtype)
        weight = torch.zeros(1, gates * size, size, dtype=dtype)
        hidden = torch.zeros(1, n, size, dtype=dtype)
        cell = hidden.float() if gates == 4 else None
        for name, backend in recurrence.backends(Variant(CPU, dtype, size, gates)).items():
            if name.startswith("triton"):
                both_ways(backend, inputs, None, weight, hidden, cell)
    launch_blocks(n)


def launch_blocks(n):
    dropout = Dropout(0.5, torch.zeros(1, n, dtype=torch.int64))
    rows, scored = torch.arange(n), torch.zeros(1, n, n, dtype=torch.int64)
    for dtype, width, size in itertools.product(KERNEL_DTYPES, standardize.WIDTHS, (8, 32)):
        variant, heads = Variant(CPU, dtype, size, width=width), width // size
        backend, layers = block.backends(variant)["triton"], block.random_layers(variant, 1, n)
        x = torch.zeros(1, n, n, width, dtype=dtype)
        masks = dropout.mask(range(heads), rows, n), dropout.mask(range(1), rows, width)
        both_ways(backend, x, None, heads, 1e4, *masks, *layers)
        both_ways(backend, x, scored, heads, None, None, None, *layers)


def compile_everything(arch):
    os.environ[VARIABLE] = "all"
    triton.runtime.driver.set_active(AbsentGPU(arch))
    tiling.shared_memory = lambda device: SHARED_BYTES[arch]
    compiled, launch = {}, JITFunction.run

    def compile_only(function, *args, grid, warmup, **kwargs):
        kernel = launch(function, *args, grid=grid, warmup=True, **kwargs)
        compiled[kernel.hash] = kernel, f"{function.__module__}.{function.__name__}", kwargs
        return kernel

    JITFunction.run = compile_only
    counts = []
    for n in (3, 1, 16):  # Triton specialises integers that are 1 or a multiple of 16
        launch_everything(n)
        counts.append(len(compiled))
    return list(compiled.values()), counts


def memory_order(kernel):
    """What one program's view of another's stores rests on, in the order that it was compiled."""
    return " ".join(re.findall(r"\b(acquire|release|barrier|cg|store)\b", kernel.asm["ttgir"]))


if __name__ == "__main__":
    arch = int(sys.argv[1])
    kernels, counts = compile_everything(arch)
    rows = [
        {"name": name, "constants": constants, "shared": kernel.metadata.shared}
        | {"cubin": len(kernel.asm["cubin"]), "order": memory_order(kernel)}
        for kernel, name, constants in kernels
    ]
    json.dump({"kernels": rows, "counts": counts, "limit": SHARED_BYTES[arch]}, sys.stdout)
