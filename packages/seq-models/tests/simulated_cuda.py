"""CUDA graphs and streams simulated on the CPU, with the rules that make real ones hard.

A capture records the operators with the very tensors and Python values that they were given, and
changes nothing. A replay runs no Python of the captured code. Reading a value, a shape that depends
on data and a tensor made from host data are refused. That voids the capture, and as in torch 2.11
its end then raises with the allocator and the generator still set for it.
"""

import threading
import time
from collections import defaultdict
from contextlib import contextmanager, nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from kernel_fixtures import take_the_gpu_path
from seq_models._training import fused, grouping
from seq_models._training.fused import GraphReplay

_WAITS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def _refused(operator, args):
    if operator is torch.ops.aten.index.Tensor:  # tagged for its Boolean masks alone
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return operator is torch.ops.aten.lift_fresh.default or bool(_WAITS & set(operator.tags))


class SimulatedGraph(TorchDispatchMode):
    capturing = False

    def __init__(self):
        super().__init__()
        self.calls, self.undo, self.voided = [], [], False

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if _refused(operator, args):
            self.voided = True
            raise RuntimeError(f"{operator} is not permitted when stream is capturing")
        if operator._schema.is_mutable:
            self.undo.append((args[0].detach(), args[0].clone()))
        result = operator(*args, **kwargs)
        if not operator.is_view and torch.Tag.inplace_view not in operator.tags:
            self.calls.append((operator, args, kwargs, result))
        return result

    def capture_begin(self, pool, capture_error_mode):
        assert card.current is not card.default and card.captured is None
        self.memory, card.captured = pool, card.current
        card.open_pools.append(pool)
        SimulatedGraph.capturing = card.generator_is_captured = True
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        SimulatedGraph.capturing, card.captured = False, None
        for tensor, before in reversed(self.undo):
            tensor.data.copy_(before)
        if self.voided:
            raise RuntimeError("operation failed due to a previous error during capture")
        card.end_pool(0, self.memory)
        card.generator_is_captured = False
        card.captures += bool(self.calls)

    def pool(self):
        return self.memory

    @torch.no_grad()
    def replay(self):
        card.current.replays += 1
        for operator, args, kwargs, recorded in self.calls:
            result = operator(*args, **kwargs)
            for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                if old is not None and old is not new:
                    old.data.copy_(new)


class SimulatedStream:
    def __init__(self, index=0):
        self.replays, self.awaited = 0, []

    def wait_stream(self, other):
        assert card.captured not in (self, other), "this would draw a stream into the capture"
        self.awaited.append(other)


class SimulatedEvent:
    def __init__(self, blocking):
        pass

    def record(self, stream):
        assert stream is not card.captured

    def synchronize(self):
        time.sleep(0)


class SimulatedCard:
    """What torch and CUDA keep for the whole process, and each thread's current stream."""

    def reset(self):
        self.default, self._thread = SimulatedStream(), threading.local()
        self.captured, self.open_pools, self.generator_is_captured = None, [], False
        self.captures = 0

    @property
    def current(self):
        return getattr(self._thread, "stream", self.default)

    @property
    def is_tidy(self):
        busy = self.captured or self.open_pools or self.generator_is_captured
        return self.current is self.default and not busy

    @contextmanager
    def on(self, stream):
        before, self._thread.stream = self.current, stream
        try:
            yield
        finally:
            self._thread.stream = before

    def end_pool(self, device, pool):
        if pool not in self.open_pools:
            raise RuntimeError("endAllocatePool: not currently recording to mempool_id")
        self.open_pools.remove(pool)

    def wait_for_all(self):
        assert self.captured is None, "waiting for the device voids any thread's capture"


card = SimulatedCard()


def simulate_cuda(monkeypatch):
    card.reset()
    side = SimulatedStream()
    stand_ins = {
        "CUDAGraph": SimulatedGraph,
        "Event": SimulatedEvent,
        "Stream": SimulatedStream,
        "current_stream": lambda device=None: card.current,
        "current_device": lambda: 0,
        "device_count": lambda: 1,
        "graph_pool_handle": object,
        "stream": card.on,
        "device": nullcontext,
        "synchronize": card.wait_for_all,
        "empty_cache": card.wait_for_all,
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    private = {
        "_cuda_clearCublasWorkspaces": lambda: None,
        "_cuda_endAllocateToPool": card.end_pool,
        "_cuda_releasePool": lambda device, pool: None,
    }
    for name, stand_in in private.items():
        monkeypatch.setattr(torch._C, name, stand_in, raising=False)
    monkeypatch.setattr("seq_models._ops.streams._spare", defaultdict(list))
    monkeypatch.setattr("seq_models._ops.graphs._side_stream", lambda index: side)
    monkeypatch.setattr("seq_models._ops.graphs.capturing", lambda _: SimulatedGraph.capturing)


def train_on_a_simulated_card(monkeypatch):
    """`train` on the CPU then takes the GPU's step through the references, and replays it."""
    simulate_cuda(monkeypatch)
    take_the_gpu_path(monkeypatch, verdict=False)  # only PyTorch's operators can be recorded
    monkeypatch.setattr(fused, "GraphReplay", lambda *_, **__: GraphReplay(torch.device("cuda")))
    monkeypatch.setattr(grouping, "fuses", lambda model, device: True)
