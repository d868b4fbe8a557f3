"""How a recurrence is cut into programs. These are all the configurations that can be launched."""

from typing import NamedTuple

import torch

WIDTHS = (32, 64, 128, 256)

# Half of a multiprocessor's registers.
_RESIDENT_BYTES = 128 * 1024


class Tiling(NamedTuple):
    """The compile-time constants of `kernels.forward` or `kernels.backward`."""

    GATES: int
    WIDTH: int
    ROWS: int
    UNITS: int
    DEPTH: int
    RESIDENT: bool
    num_warps: int


def padded_width(hidden: int) -> int:
    """The narrowest compiled width that holds this many units."""
    return next(width for width in WIDTHS if width >= hidden)


def resident(gates: int, width: int, dtype: torch.dtype) -> bool:
    """Whether a run's recurrent weights can stay in registers."""
    return gates * width * width * _register_bytes(dtype) <= _RESIDENT_BYTES


def tiling(gates: int, width: int, dtype: torch.dtype, *, stepped: bool, backward: bool) -> Tiling:
    """One launch for the whole sequence or, if `stepped`, one for each step.

    Weights that are not resident are read again at every step. In one launch a single
    multiprocessor reads all of a run's; launches of one step spread that over width / 32 of them.
    """
    if stepped:
        rows, units, warps, tile_bytes = 32, 32, 4, 16 * 1024
    elif resident(gates, width, dtype):
        return Tiling(gates, width, 16, width, width, True, 4 if width == 32 else 8)
    else:
        rows, units, warps, tile_bytes = 16, width, 8, 32 * 1024
    columns = units if backward else units * gates
    depth = tile_bytes // (columns * _register_bytes(dtype))
    return Tiling(gates, width, rows, units, min(max(depth, 16), 128), False, warps)


def _register_bytes(dtype: torch.dtype) -> int:
    return 8 if dtype == torch.float32 else 2  # a float32 operand is held as two TF32 parts
