"""Capturing work as a CUDA graph, after an eager rehearsal on the same side stream."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch

_for_graph = ContextVar("for_graph", default=False)


def for_graph() -> bool:
    """Whether the running code will be replayed, so that its launches cost the host nothing."""
    return _for_graph.get()


def capturing(device: torch.device) -> bool:
    """Whether launches are being recorded, by this package or by its caller, and not run."""
    return device.type == "cuda" and torch.cuda.is_current_stream_capturing()


@cache
def _side_stream(index: int) -> torch.cuda.Stream:
    # One for each device, because cuBLAS keeps a workspace for every stream that it has seen.
    return torch.cuda.Stream(index)  # type: ignore[no-untyped-call]


@contextmanager
def rehearsal() -> Iterator[None]:
    """Run the block on the current device's capture stream, in order with the work around it."""
    outer, side = torch.cuda.current_stream(), _side_stream(torch.cuda.current_device())
    side.wait_stream(outer)
    token = _for_graph.set(True)
    try:
        with torch.cuda.stream(side):
            yield
    finally:
        _for_graph.reset(token)
        outer.wait_stream(side)


def capture(
    work: Callable[[], object], beside: torch.cuda.CUDAGraph | None = None
) -> torch.cuda.CUDAGraph:
    """Record rehearsed work without running it, sharing the memory of the graph `beside`."""
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    # Destroying any graph may free its stream's cuBLAS workspace. Dropping the workspaces before
    # and after a capture, as torch.compile does, gives this graph one inside its own memory.
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    # Collecting a dead graph frees device memory, and doing that during a capture ruins it.
    collecting = gc.isenabled()
    gc.disable()
    try:
        with rehearsal():
            pool = None if beside is None else beside.pool()
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                work()
            finally:
                graph.capture_end()
    finally:
        torch._C._cuda_clearCublasWorkspaces()
        if collecting:
            gc.enable()
    return graph
