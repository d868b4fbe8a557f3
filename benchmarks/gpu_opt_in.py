"""The GPU check of the opt-in kernels: their parity, then their speed beside the default path."""

import itertools
import os
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from benchmarks import gpu_parity
from benchmarks.gpu_parity import Case, FullSize, at_full_size, cotangent, dtypes, label, parity
from benchmarks.gpu_report import Report
from benchmarks.gpu_speed import Mixed, Race
from benchmarks.plain_models import PlainRecurrent, PlainTransformer
from seq_models._ops import block, recurrence
from seq_models._ops.parity import forward_and_backward
from seq_models._ops.recurrence import team, tiling
from seq_models._ops.selection import VARIABLE, Variant
from seq_models._ops.standardize import WIDTHS

_STREAMS, _ROUNDS = 3, 5
_BACKENDS = {
    "resident-lstm": ("recurrence", "triton-team"),
    "fused-block": ("block", "triton"),
    "gru": ("recurrence", "triton"),
}


def _opt_in(kernel: str) -> None:
    os.environ[VARIABLE] = kernel  # each part has a process of its own


def _team_dtype(report: Report) -> torch.dtype:
    if report.small:  # the interpreter has no bf16, and runs one program after another
        tiling.TEAM_DTYPES = (torch.float32,)
        team.spans = lambda steps: [(t, t + 1) for t in range(steps)]
    return tiling.TEAM_DTYPES[0]


def gru_parity(report: Report) -> None:
    _opt_in("gru")
    gpu_parity.recurrence_parity(report, 3)


def team_parity(report: Report) -> None:
    _opt_in("resident-lstm")
    dtype, sizes = _team_dtype(report), (100,) if report.small else (200, 256)
    variants = [Variant(report.device, dtype, size, 4) for size in sizes]
    parity(report, recurrence, variants, batch=1, steps=2)


def block_parity(report: Report) -> None:
    _opt_in("fused-block")
    # Each width, and each way of padding a head; the attention kernels have their own part.
    shapes = [(32, 32)] if report.small else list(zip(WIDTHS, (8, 16, 16, 32), strict=True))
    variants = (
        Variant(report.device, dtype, size, dropout=drop, width=width)
        for dtype, (width, size), drop in itertools.product(dtypes(report), shapes, (False, True))
    )
    parity(report, block, variants, length=2, queries=1, hidden=3)


def _block_cases(full: FullSize, width: int) -> Iterator[Case]:
    variant = Variant(full.device, full.dtype, 16, width=width)
    layers = [p.to(full.device) for p in block.random_layers(variant, full.runs, width)]
    x = full.draw(full.batch, full.length, width)
    for kind, positions in (("all rows", None), ("scored rows", full.scored)):
        arguments = (x, positions, width // 16, 1e4, None, None, *layers)
        ways = (block.backends(variant), block.reference)
        yield Case(label(block, variant), kind, variant, *ways, arguments)


def _teams_on_a_busy_card(report: Report, case: Case) -> None:
    report.table(
        f"The resident LSTM on {_STREAMS} streams at once, each of which also multiplies large "
        f"matrices, {_ROUNDS} times over. It must give the bits that it gives alone.",
        *("operator", "repeats"),
    )
    with report.row(case.operator) as row:
        step = partial(forward_and_backward, case.backends["triton-team"], case.arguments)
        seeds = [cotangent(n, x) for n, x in enumerate(step(cotangent)[:3])]

        def gradients() -> list[Tensor]:
            return step(lambda n, _: seeds[n])[3:]  # no copy from the host, which would wait

        alone, busy = gradients(), torch.ones(4096, 4096, device=report.device)
        streams = [torch.cuda.Stream() for _ in range(_STREAMS)]  # type: ignore[no-untyped-call]
        report.synchronize()
        found = []
        for stream in streams * _ROUNDS:
            with torch.cuda.stream(stream):
                torch.mm(busy, busy)
                found.append(gradients())
        report.synchronize()
        repeats = all(all(map(torch.equal, each, alone)) for each in found)
        row.add("yes" if repeats else "no")
        row.require(repeats, "a race")


def full_size(report: Report) -> None:
    _opt_in("all")
    dtype = _team_dtype(report)
    full = FullSize(report, dtype)
    gru, lstm = full.recurrence(3, 64), full.recurrence(4, 100 if report.small else 256)
    lstm.backends.pop("cudnn")  # slow, and in the default path's part
    at_full_size(report, [gru, *_block_cases(full, 32 if report.small else 64), lstm])
    if not report.small:
        _teams_on_a_busy_card(report, lstm)


def _enter_both(race: Race, kernel: str, precision: str) -> None:
    """The default path, which is called `fused`, and the same with the kernel."""
    _opt_in("")
    race.enter("fused", precision, partial(race.fused, precision))
    _opt_in(kernel)
    race.enter(kernel, precision, partial(race.fused, precision), _BACKENDS[kernel])


def _team_speed(report: Report) -> None:
    race = Race(report, "lstm-531k")
    race.enter_cudnn(PlainRecurrent)
    _enter_both(race, "resident-lstm", "bf16")
    race.judge("fused", 1, ours="resident-lstm")
    race.judge("cuDNN", 15, ours="resident-lstm")


def _block_speed(report: Report) -> None:
    race = Race(report, "transformer-52k")
    peer = Mixed(PlainTransformer(), torch.bfloat16)
    race.enter("torch.compile", "bf16", partial(race.compiled, peer))
    for precision in ("bf16", "float32"):
        _enter_both(race, "fused-block", precision)
    race.judge("fused", 1, ours="fused-block")
    race.judge("torch.compile", 3.5, ours="fused-block")


def _gru_speed(report: Report) -> None:
    race = Race(report, "gru")
    race.enter_cudnn(partial(PlainRecurrent, 64, 2, "gru"))
    for precision in ("bf16", "float32"):
        _enter_both(race, "gru", precision)
    race.judge("fused", 1, ours="gru")
    race.judge("cuDNN", 1, ours="gru")


def speed(report: Report) -> None:
    _gru_speed(report)
    _block_speed(report)
    _team_speed(report)  # last, since a team's fault ends the use of the device
