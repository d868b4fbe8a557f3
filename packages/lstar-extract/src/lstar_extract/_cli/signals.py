"""What Ctrl-C and SIGTERM do while the command runs."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


def stopping_early() -> AbstractContextManager[None]:
    """Ctrl-C raises KeyboardInterrupt. So does SIGTERM, with which schedulers end a job."""
    heeded = [signal.SIGINT] * (signal.getsignal(signal.SIGINT) != signal.SIG_IGN)
    return _handled(signal.default_int_handler, signal.SIGTERM, *heeded)


def uninterrupted() -> AbstractContextManager[None]:
    """Ignore both signals, for the short work that keeps a result."""
    return _handled(signal.SIG_IGN, signal.SIGINT, signal.SIGTERM)


@contextmanager
def _handled(handler: Any, *numbers: signal.Signals) -> Iterator[None]:
    allowed = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, handler) for number in numbers if allowed}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, previous or signal.SIG_DFL)  # None: set outside Python
