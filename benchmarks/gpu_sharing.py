"""The GPU check of what surrounds a step: streams, stacked evaluation and the estimate."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np
from torch import nn

from benchmarks.gpu_report import Report, Row
from benchmarks.gpu_training import factory, require_fast_path, trajectories
from seq_models import (
    Evaluation,
    Run,
    RunResult,
    SequenceData,
    Stage,
    build_model,
    estimate_training,
    evaluate,
    evaluate_many,
    own_stream,
    train,
)

Answer = TypeVar("Answer")


def _timed(report: Report, work: Callable[[], Answer]) -> tuple[Answer, float]:
    report.synchronize()
    start = time.perf_counter()
    answer = work()
    report.synchronize()
    return answer, time.perf_counter() - start


def require_same_losses(row: Row, found: Sequence[RunResult], other: Sequence[RunResult]) -> None:
    losses = (np.array([r.stages[0].losses for r in results]) for results in (found, other))
    gap = float(np.ptp(list(losses), axis=0).max())
    row.add(f"{gap:.1e}")
    row.require(gap <= 2e-2, "the losses differ")


def _narrow(name: str, width: int, seed: int) -> nn.Module:
    return build_model(name, vocab_size=13, num_classes=5, seed=seed, width=width, layers=1)


def _one_by_one(models: Sequence[nn.Module], data: SequenceData) -> list[Evaluation]:
    return [evaluate(model, data) for model in models]


def sharing(report: Report) -> None:
    data = trajectories(report, "5S5A", (2400, 2000, 2))
    stages = [Stage(data.train, data.validation, max_epochs=2)]
    runs = [Run(seed=seed, learning_rate=1e-4) for seed in range(2 if report.small else 18)]
    options: dict[str, Any] = {"device": report.device, "precision": "auto"}
    jobs = [
        partial(train, partial(_narrow, name, width), stages, runs, **options)
        for name in ("lstm-68k", "rnn-68k")
        for width in (32, 64)
    ]

    def in_turn(job: Callable[[], list[RunResult]]) -> list[RunResult]:
        with own_stream(report.device):
            return job()

    report.table(
        "4 groups of 18 narrow recurrent models, 200 steps each with 2 validations, after a "
        "training that compiles their kernels. The streams must be faster.",
        *("work", "s in turn", "s on 4 streams", "speed-up", "gap in the losses", "backends"),
    )
    with report.row("train") as row, ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(in_turn, jobs))  # so that compiling and timing meet other threads too
        alone, slow = _timed(report, lambda: [result for job in jobs for result in job()])
        shared, fast = _timed(report, lambda: [r for rs in pool.map(in_turn, jobs) for r in rs])
        row.add(f"{slow:.2f}", f"{fast:.2f}", f"{slow / fast:.1f}x")
        require_same_losses(row, shared, alone)
        row.require(fast < slow or report.small, "no faster")
        require_fast_path(report, row, shared[0].backend)

    report.table(
        "18 models on 2,000 5S5A samples, the second time; and the training above for this model, "
        "beside its estimate, which must be within a factor of 2.",
        *("model", "s one by one", "s stacked", "gap in the loss", "s estimated", "s trained"),
    )
    for name in ("transformer-52k", "lstm-68k"):
        with report.row(name) as row:
            models = [factory(name)(run.seed).to(report.device) for run in runs]
            losses = []
            for way in (_one_by_one, evaluate_many):
                work = partial(way, models, data.validation)
                work()
                found, seconds = _timed(report, work)
                losses.append([evaluation.loss for evaluation in found])
                row.add(f"{seconds:.3f}")
            gap = float(np.ptp(list(losses), axis=0).max())
            row.require(gap <= 1e-3, "the losses differ")
            expected = estimate_training(factory(name), stages, runs, **options).seconds
            _, seconds = _timed(report, partial(train, factory(name), stages, runs, **options))
            row.add(f"{gap:.1e}", f"{expected:.2f}", f"{seconds:.2f}")
            row.require(0.5 <= expected / seconds <= 2 or report.small, "a poor estimate")
