"""The GPU check's faults: a capture that CUDA voids, and too little memory."""

import warnings
from functools import partial

import torch

from benchmarks.gpu_report import Report, Row
from benchmarks.gpu_sharing import require_same_losses
from benchmarks.gpu_training import factory, trajectories
from seq_models import (
    Run,
    Stage,
    train,
)
from seq_models._training.fused import GraphReplay


def faults(report: Report) -> None:
    report.table(
        "Real faults: a step that reads a value while it is captured, and a limit on the memory of "
        "60% of what 8 runs took. The gap is from the result without the fault.",
        *("fault", "gap"),
    )
    with report.row("a voided capture") as row:
        _void_a_capture(report, row)
    with report.row("out of memory") as row:
        _run_out_of_memory(report, row)


def _void_a_capture(report: Report, row: Row) -> None:
    total = torch.zeros((), device=report.device)

    def add(width: int) -> None:
        total.add_(width)

    def step(width: int) -> None:
        add(width)
        total.item()

    replay = GraphReplay(report.device)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(4):
            replay(step, 2)
    row.add(abs(total.item() - 8))
    row.require(total.item() == 8, "a step was lost or repeated")
    torch.rand(1 if report.small else 1 << 28, device=report.device)  # a captured generator raises
    if report.small:
        return
    row.require(any("captured" in str(w.message) for w in caught), "the capture did not fail")
    torch.cuda.empty_cache()
    row.require(torch.cuda.memory_reserved() < 1 << 30, "the allocator keeps its cache")
    sound = GraphReplay(report.device)
    for _ in range(4):
        sound(add, 2)
    row.require(total.item() == 16, "a later graph is wrong")


def _run_out_of_memory(report: Report, row: Row) -> None:
    data = trajectories(report, "5S5A", (96, 4, 2))
    stages = [Stage(data.train, data.validation, max_epochs=2)]
    runs = [Run(seed=seed, learning_rate=1e-4) for seed in range(2 if report.small else 8)]
    job = partial(train, factory("transformer-52k"), stages, runs, device=report.device)
    expected = job()
    if not report.small:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        job()  # with no checks of kernels in its peak
        share = torch.cuda.max_memory_reserved() / torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction(0.6 * share)
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            require_same_losses(row, job(), expected)
    finally:
        if not report.small:
            torch.cuda.set_per_process_memory_fraction(1.0)
    halved = any("two halves" in str(warning.message) for warning in caught)
    row.require(halved or report.small, "the group was not halved")
