"""Cores are shared out by whole pieces of work, each of which runs on one thread.

Tiny operators split badly between threads, and the split changes their rounding. Whole pieces
keep every core busy and give the same bits for any number of cores. Outside such pieces, as
in a user's own loop, a kernel spreads the rows of its batch over torch's number of threads.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch

Answer = TypeVar("Answer")

# About a millisecond of multiply-adds, which repays the start of a thread.
_LEAST_SHARE = 1 << 24


@contextmanager
def one_thread() -> Iterator[int]:
    """Hold torch to one thread, and yield how many it had."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)


def spread(work: Callable[[slice], Answer], rows: int, cost: int, unit: int = 1) -> list[Answer]:
    """Run `work` on consecutive slices of the rows, a slice to a thread. The answers are in order.

    A row costs about `cost` multiply-adds, and slices start at multiples of `unit`. The work should
    release the GIL and call no torch operator, which would start threads of its own.
    """
    units = -(-rows // unit)
    count = max(1, min(torch.get_num_threads(), units, rows * cost // _LEAST_SHARE))
    cuts = [min(rows, units * n // count * unit) for n in range(count + 1)]
    first, *others = (slice(*ends) for ends in pairwise(cuts))
    if not others:
        return [work(first)]
    # A pool that outlived the call would not survive a fork.
    with ThreadPoolExecutor(len(others)) as pool:
        answers = pool.map(work, others)
        return [work(first), *answers]


@contextmanager
def workers() -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` over as many single-threaded workers as torch has threads."""
    # Once glibc has seen a block of nearly 32 MiB freed, it keeps freed memory for reuse. Until
    # then it returns each piece's activations to the system and faults them in again.
    np.empty(31 << 20, np.uint8)
    with one_thread() as threads:
        if threads == 1:
            yield map
            return
        pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
