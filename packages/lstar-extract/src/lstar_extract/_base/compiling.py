"""Loops compiled by numba. Importing this module loads it, which is slow."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])


def compiled(function: F) -> F:
    try:
        return cast(F, numba.njit(cache=True)(function))
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return cast(F, numba.njit(function))
