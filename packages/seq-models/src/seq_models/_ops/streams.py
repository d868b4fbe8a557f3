"""Threads that share a GPU: each has a stream of its own, and they take turns on the host.

Graph capture, Triton's compiler, the timing of backends and the seeded global generators are all
state of the whole process. So only the thread that has the turn runs, and it gives the turn up
only where it would wait anyway. The streams overlap on the device, where the time goes.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

import torch

from seq_models._base.devices import checked_device
from seq_models._base.seeding import is_seeded
from seq_models._base.stopwatch import OTHER, Stopwatch
from seq_models._ops.backend import not_recording

_line: deque[int] = deque()  # of threads; the first has the turn
_moved = threading.Condition()
# Streams are used again, because the allocator and cuBLAS keep memory for each that they have seen.
_spare = defaultdict[int, list[torch.cuda.Stream]](list)


class _Thread(threading.local):
    takes_turns = False
    devices: frozenset[int] = frozenset()  # on which it has a stream


_this = _Thread()


@contextmanager
def own_stream(device: str | torch.device) -> Iterator[None]:
    """Let this thread's work in the block share a GPU with other threads that do the same.

    The block runs on a CUDA stream of its own, after the work that the thread has queued, and ends
    when the stream is done. Only one thread of the process runs inside such a block at a time. It
    lets the next one in whenever training or evaluation waits for the device, so it must never
    wait for another such thread itself. `train` and `evaluate` enter a block on a GPU; wrap your
    own use of the GPU in one too. Blocks may be nested. On the CPU there are turns but no streams.

    Raises:
        ModelError: if there is no such device.
    """
    target = checked_device(device)
    with ExitStack() as stack:
        if not _this.takes_turns:
            stack.enter_context(_turn())
        if target.type == "cuda":
            stack.enter_context(torch.cuda.device(target))
            if torch.cuda.current_device() not in _this.devices:
                stack.enter_context(_stream(target))
        yield


def on_device(device: torch.device) -> AbstractContextManager[None]:
    """`own_stream` on a GPU. Work on the CPU does not wait for a turn."""
    return own_stream(device) if device.type == "cuda" else nullcontext()


def wait(device: torch.device) -> None:
    """Let other threads run until the current stream is done."""
    if device.type != "cuda":
        aside(lambda: None)
        return
    # Unlike a stream or the device, an event may be waited for while another thread captures.
    done = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
    done.record(torch.cuda.current_stream(device))
    aside(done.synchronize)


def aside(block: Callable[[], object]) -> None:
    """Give up the turn, if this thread has it, for a call that only waits."""
    if not _this.takes_turns or is_seeded():
        block()
        return
    with not_recording():
        try:
            _leave_line()
            block()
        finally:
            _join_line()


@contextmanager
def _turn() -> Iterator[None]:
    try:
        _this.takes_turns = True
        with not_recording():
            _join_line()
        yield
    finally:
        _this.takes_turns = False
        _leave_line()


def _join_line() -> None:
    me = threading.get_ident()
    with Stopwatch.phase(OTHER), _moved:
        if me not in _line:
            _line.append(me)
        _moved.wait_for(lambda: _line[0] == me)


def _leave_line() -> None:
    with _moved, suppress(ValueError):  # Ctrl-C can come before the thread is in line
        _line.remove(threading.get_ident())
        _moved.notify_all()


@contextmanager
def _stream(device: torch.device) -> Iterator[None]:
    index, before = torch.cuda.current_device(), _this.devices
    spare = _spare[index]
    stream = spare.pop() if spare else torch.cuda.Stream(index)  # type: ignore[no-untyped-call]
    stream.wait_stream(torch.cuda.current_stream())
    try:
        _this.devices = before | {index}
        with torch.cuda.stream(stream):
            try:
                yield
            finally:
                wait(device)
    finally:
        _this.devices = before
        spare.append(stream)
