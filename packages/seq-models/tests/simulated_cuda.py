"""CUDA graphs simulated on the CPU, with the rules that make real ones hard to get right.

A capture records the operators with the very tensors and Python values that they were given, and
changes nothing. A replay runs no Python of the captured code. Reading a value, a shape that depends
on data and a tensor made from host data are refused.
"""

from contextlib import nullcontext
from unittest.mock import create_autospec

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_WAITS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def _refused(operator, args):
    if operator is torch.ops.aten.index.Tensor:  # tagged for its Boolean masks alone
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return operator is torch.ops.aten.lift_fresh.default or bool(_WAITS & set(operator.tags))


class SimulatedGraph(TorchDispatchMode):
    capturing = False

    def __init__(self):
        super().__init__()
        self.calls, self.undo = [], []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if _refused(operator, args):
            raise RuntimeError(f"{operator} is not permitted when stream is capturing")
        if operator._schema.is_mutable:
            self.undo.append((args[0].detach(), args[0].clone()))
        result = operator(*args, **kwargs)
        if not operator.is_view and torch.Tag.inplace_view not in operator.tags:
            self.calls.append((operator, args, kwargs, result))
        return result

    def capture_begin(self, pool, capture_error_mode):
        self.memory = pool or object()
        SimulatedGraph.capturing = True
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        SimulatedGraph.capturing = False
        for tensor, before in reversed(self.undo):
            tensor.data.copy_(before)

    def pool(self):
        return self.memory

    @torch.no_grad()
    def replay(self):
        for operator, args, kwargs, recorded in self.calls:
            result = operator(*args, **kwargs)
            for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                if old is not None and old is not new:
                    old.data.copy_(new)


def simulate_cuda(monkeypatch):
    stream = create_autospec(torch.cuda.Stream, instance=True)
    stand_ins = {
        "CUDAGraph": SimulatedGraph,
        "Stream": lambda index: stream,
        "current_stream": lambda: stream,
        "current_device": lambda: 0,
        "stream": nullcontext,
        "device": nullcontext,
        "synchronize": lambda: None,
        "empty_cache": lambda: None,
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch._C, "_cuda_clearCublasWorkspaces", lambda: None, raising=False)
    monkeypatch.setattr("seq_models._ops.graphs._side_stream", lambda index: stream)
    monkeypatch.setattr("seq_models._ops.graphs.capturing", lambda _: SimulatedGraph.capturing)
