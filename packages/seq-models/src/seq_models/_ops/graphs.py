"""Capturing work as a CUDA graph, after an eager rehearsal on the same side stream."""

import gc
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache

import torch

# Waiting for the whole device ruins a graph that another thread is capturing, and two threads that
# meet a new operator would both compile, check and time it. Hold this lock to do any of those.
# A backward pass must never ask for it: all threads' backward passes share one thread for each
# device, and the holder may be waiting for that one.
device_lock = threading.RLock()
_for_graph = ContextVar("for_graph", default=False)
# Kept for good, because the allocator of pinned memory may still point at them. They hold nothing.
_voided: list[torch.cuda.CUDAGraph] = []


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
    """Record rehearsed work without running it, sharing the memory of the graph `beside`.

    If that fails, the work's own error is raised, and the stream, the allocator and the random
    generator are as they were.
    """
    with device_lock:
        torch.cuda.synchronize()
        # Destroying any graph may free its stream's cuBLAS workspace. Dropping the workspaces
        # before and after a capture, as torch.compile does, gives this graph one in its own memory.
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        # Collecting a dead graph frees device memory, and doing that during a capture ruins it.
        collecting = gc.isenabled()
        gc.disable()
        try:
            with rehearsal():
                return _record(work, beside)
        finally:
            torch._C._cuda_clearCublasWorkspaces()
            if collecting:
                gc.enable()


def _record(
    work: Callable[[], object], beside: torch.cuda.CUDAGraph | None
) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    pool = torch.cuda.graph_pool_handle() if beside is None else beside.pool()
    # In this mode other threads may go on waiting for their events.
    graph.capture_begin(pool, capture_error_mode="thread_local")
    try:
        work()
    except BaseException:
        with suppress(RuntimeError):  # it would only say that an earlier call failed
            _end(graph, pool)
        raise
    _end(graph, pool)
    return graph


def _end(graph: torch.cuda.CUDAGraph, pool: tuple[int, int]) -> None:
    """When CUDA has voided a capture, torch ends it on the stream and raises before tidying up."""
    try:
        graph.capture_end()
    except RuntimeError:
        device = torch.cuda.current_device()
        with suppress(RuntimeError):  # torch has tidied up after all
            # An allocator that believes in a capture never gives its cache back.
            torch._C._cuda_endAllocateToPool(device, pool)
            torch._C._cuda_releasePool(device, pool)
            _voided.append(graph)
        _release_generator()
        raise


def _release_generator() -> None:
    """The default generator refuses every draw until some capture has ended well."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(torch.cuda.graph_pool_handle(), capture_error_mode="thread_local")
    with warnings.catch_warnings(action="ignore"):  # of an empty graph
        graph.capture_end()
