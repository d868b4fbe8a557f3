"""Seeded use of the global generators, which are put back afterwards."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch

_seeded = ContextVar("seeded", default=False)


def derive_seed(*parts: int) -> int:
    """A 63-bit seed that depends on these non-negative integers alone."""
    return int(np.random.SeedSequence(parts).generate_state(1, np.uint64)[0] >> np.uint64(1))


def is_seeded() -> bool:
    """Whether this thread is within `seeded`, so that no other may use the global generators."""
    return _seeded.get()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """For other people's modules, which draw from torch's, numpy's or Python's global state."""
    gpus = [device] if device is not None and device.type == "cuda" else []
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    token = _seeded.set(True)
    try:
        with torch.random.fork_rng(devices=gpus, device_type="cuda"):
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                with torch.cuda.device(gpu):
                    torch.cuda.manual_seed(seed)
            random.seed(int(seed))
            np.random.seed(seed % 2**32)  # noqa: NPY002
            yield
    finally:
        _seeded.reset(token)
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
