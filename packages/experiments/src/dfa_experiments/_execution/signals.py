"""The parent decides what a signal means, so a worker disregards it from its first instruction."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker

_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGUSR2") if hasattr(signal, n)]
_HAS_MASKS = hasattr(signal, "pthread_sigmask")


@contextmanager
def signals_held() -> Iterator[None]:
    """A process that starts in the block gets no signal before it calls `disregard_signals`."""
    if not _HAS_MASKS:
        yield
        return
    resource_tracker.ensure_running()  # Its own start would let the signals through again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def disregard_signals() -> None:
    """A handler, unlike SIG_IGN or a mask, is not inherited by the programs that a study starts."""
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    if _HAS_MASKS:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
