"""How a recurrence is cut into programs. These are all the configurations that can be launched."""

from typing import NamedTuple

import torch

from seq_models._ops.selection import Variant

WIDTHS = (32, 64, 128, 256)
# The two TF32 parts of float32 weights would be held in registers, and overflow them.
TEAM_DTYPES: tuple[torch.dtype, ...] = (torch.bfloat16,)
_KIB = 1024


class Tiling(NamedTuple):
    """The compile-time constants and launch options of a recurrence kernel."""

    GATES: int
    WIDTH: int
    ROWS: int
    UNITS: int
    DEPTH: int
    RESIDENT: bool
    STAGES: int
    num_warps: int


class TeamTiling(NamedTuple):
    """The same for the kernels in which a team of programs shares an LSTM's weights."""

    WIDTH: int
    ROWS: int
    UNITS: int
    num_warps: int


def multiprocessors(device: torch.device) -> int:
    """How many the device has. Triton's interpreter is given an H100's."""
    if device.type != "cuda":
        return 132
    return int(torch.cuda.get_device_properties(device).multi_processor_count)


def shared_memory(device: torch.device) -> int:
    """The bytes that one program may use. Triton's interpreter is given an H100's."""
    if device.type != "cuda":
        return 227 * _KIB
    properties = torch.cuda.get_device_properties(device)
    return int(getattr(properties, "shared_memory_per_block_optin", 48 * _KIB))  # ROCm has none


def padded_width(hidden: int) -> int:
    """The narrowest compiled width that holds this many units."""
    return next(width for width in WIDTHS if width >= hidden)


def resident(variant: Variant) -> bool:
    """Whether a run's recurrent weights can stay in shared memory, beside one step's tiles."""
    return _spare_bytes(variant) >= 32 * _KIB


def tiling(variant: Variant, *, stepped: bool, backward: bool) -> Tiling:
    """One launch for the whole sequence or, if `stepped`, one for each step.

    Weights that are not resident are read again at every step. In one launch a single
    multiprocessor reads all of a run's; launches of one step spread that over width / 64 of them.
    """
    gates, width = variant.gates, padded_width(variant.size)
    if resident(variant):
        stages = 3 if _spare_bytes(variant) >= 80 * _KIB else 1
        return Tiling(gates, width, 16, width, width, True, stages, 4 if width == 32 else 8)
    # With fewer rows than units, Triton gives each warp its own units and repeats no product.
    rows, units, tile_bytes = (32, 64, 32 * _KIB) if stepped else (16, width, 64 * _KIB)
    columns = units if backward or gates == 1 else 4 * units
    depth = min(max(tile_bytes // (columns * _operand_bytes(variant)), 16), 128)
    stages = 2 + (shared_memory(variant.device) >= 160 * _KIB) + stepped
    return Tiling(gates, width, rows, units, depth, False, stages, 8)


def team_tiling(device: torch.device, width: int) -> TeamTiling | None:
    """The smallest team whose programs have room for their weights in bf16, if there is one."""
    for rows, units, warps in ((32, 64, 8), (32, 32, 8), (16, 32, 4)):
        # The backward pass needs most: weights, all gates' gradients, and one tile in transit.
        if 2 * ((units + rows) * 4 * width + rows * units) <= shared_memory(device):
            return TeamTiling(width, rows, units, warps)
    return None


def _operand_bytes(variant: Variant) -> int:
    return 8 if variant.dtype == torch.float32 else 2  # float32 is held as two TF32 parts


def _spare_bytes(variant: Variant) -> int:
    weights = variant.gates * padded_width(variant.size) ** 2 * _operand_bytes(variant)
    return shared_memory(variant.device) - weights
