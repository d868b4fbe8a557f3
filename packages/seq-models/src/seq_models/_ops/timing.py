"""The time that a backend takes on a GPU, measured the way that it is about to be used."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from seq_models._ops import graphs
from seq_models._ops.parity import Operator, forward_and_backward

_REPEATS = 3


def seconds(operator: Operator, arguments: Sequence[Any], *, training: bool) -> float:
    """The best of a few calls, from a graph if the caller will be one; inf if out of memory."""

    def work() -> object:
        if training:
            return forward_and_backward(operator, arguments, lambda _, out: torch.ones_like(out))
        return operator(*arguments)

    try:
        work()
        timed = graphs.capture(work).replay if graphs.for_graph() else work
        return min(_once(timed) for _ in range(_REPEATS))
    except torch.OutOfMemoryError:
        return math.inf


def _once(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start
