"""What Ctrl-C does before and after the command has begun its work."""

import os
import signal


def leave_at_ctrl_c() -> None:
    """While nothing can be lost. An import can turn a KeyboardInterrupt into any error."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _leave)


def raise_at_ctrl_c() -> None:
    if signal.getsignal(signal.SIGINT) is _leave:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _leave(*_: object) -> None:
    os._exit(130)
