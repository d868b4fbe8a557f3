"""The GPU check's trainings: graph replay against eager steps, and real runs on 5S5A."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial

import torch
from torch import nn

from benchmarks.gpu_report import Report, Row
from icl_data import TrajectorySplits, TrajectoryTask, make_trajectories
from seq_models import Run, Stage, build_model, evaluate, train
from seq_models._ops import graphs
from seq_models._ops.backend import record_backends
from seq_models._ops.parity import relative_error
from seq_models._training.curriculum import Curriculum, Lesson
from seq_models._training.fused import FusedGroup
from seq_models._training.state import RunState


def trajectories(report: Report, task: str, sizes: Sequence[int]) -> TrajectorySplits:
    if report.small:
        toy = TrajectoryTask.preset(task, demo_steps=2, query_steps=2)
        return make_trajectories(toy, sizes=(6, 2, 2))
    return make_trajectories(task, sizes=sizes)


def factory(name: str, dropout: float = 0.0) -> Callable[[int], nn.Module]:
    return lambda seed: build_model(name, vocab_size=13, num_classes=5, seed=seed, dropout=dropout)


def group_of(
    report: Report,
    make: Callable[[int], nn.Module],
    lesson: Lesson,
    precision: str,
    runs: list[Run],
    *,
    replay: bool = True,
) -> FusedGroup:
    states = [RunState(run, make(run.seed).to(report.device), {}, [lesson]) for run in runs]
    return FusedGroup(states, report.device, precision, replay=replay)


def require_fast_path(report: Report, row: Row, used: Mapping[str, str]) -> None:
    """Add a cell that names the backends, and fail the row if one is a fallback."""
    row.add(", ".join(f"{operator}: {name}" for operator, name in sorted(used.items())))
    fast = used.get("step") == "cuda-graph" and not any("reference" in n for n in used.values())
    row.require(fast or report.small, "off the fast path")


def _four_epochs(group: FusedGroup, *, forbid_sync: bool = False) -> torch.Tensor:
    """The losses [4 steps, R] of one plan, repeated. By the last time every width is captured."""
    plan, losses = group.plan(), []
    for epoch in range(4):
        steps = group.steps(plan)
        next(steps)  # uploads the plan
        if strict := forbid_sync and epoch == 3:
            torch.cuda.set_sync_debug_mode("error")
        try:
            list(steps)
        finally:
            if strict:
                torch.cuda.set_sync_debug_mode("default")
        losses.append(group.log[..., 0].clone())
    return torch.cat(losses)


def _compare(report: Report, row: Row, group: Callable[..., FusedGroup], limit: float) -> None:
    runs = [Run(seed=0), Run(seed=1, learning_rate=1e30), Run(seed=2, weight_decay=0.1)]
    eager, replayed = group(runs, replay=False), group(runs, replay=True)
    start = eager.optimizer.parameters.clone()
    with nullcontext() if report.small else graphs.rehearsal():  # to choose the same backends
        expected = _four_epochs(eager)
    with record_backends() as used:
        found = _four_epochs(replayed, forbid_sync=not report.small)
    alone = _four_epochs(group(runs[2:], replay=True))
    moved = [g.optimizer.parameters[::2] - start[::2] for g in (replayed, eager)]
    errors = (
        relative_error([found[:, ::2]], [expected[:, ::2]]),
        relative_error(moved[:1], moved[1:]),
        relative_error([found[:, 2]], [alone[:, 0]]),
    )
    row.add(*(f"{error:.1e}" for error in errors))
    # Adam turns the rounding of a gradient near zero into a whole step, so weights get more room.
    row.require(errors[0] <= limit and errors[1] <= 30 * limit, "replay differs")
    row.require(errors[2] <= limit, "the group differs")
    row.require(bool(replayed.optimizer.active[::2].all()), "a healthy run stopped")
    require_fast_path(report, row, used)


def replay_against_eager(report: Report) -> None:
    report.table(
        "28 steps of 3 runs on 5S5A batches of 4; one run has a rate of 1e30. Relative errors of "
        "the other two, replayed against eager, and of one against itself trained alone. In the "
        "last 6 steps a host sync is an error.",
        *("model", "precision", "losses", "weight changes", "alone", "backends"),
    )
    data = trajectories(report, "5S5A", (27, 2, 2))
    (lesson,) = Curriculum.of([Stage(data.train, data.validation)], 4).lessons
    cases = [
        ("transformer-52k", 0.0, "bf16"),
        ("lstm-531k", 0.0, "bf16"),
        ("transformer-52k", 0.1, "float32"),
        ("conv-attention", 0.0, "bf16"),
        ("lstm-68k", 0.1, "float32"),
        ("rnn-68k", 0.0, "bf16"),
    ]

    for name, dropout, precision in cases:
        with report.row(name + f", dropout {dropout}" * bool(dropout), precision) as row:
            limit = 3e-3 if precision == "float32" else 2e-2
            _compare(
                report,
                row,
                partial(group_of, report, factory(name, dropout), lesson, precision),
                limit,
            )


def real_training(report: Report) -> None:
    """The bars only tell a model that has learned from one that has not."""
    easy, hard = (trajectories(report, task, (6000, 500, 2000)) for task in ("3S3A", "5S5A"))
    solver = (hard.test.solver_predictions("learning") == hard.test.targets).mean()
    report.table(
        "`train` on 6,000 5S5A samples with 500 for validation, 3 seeds together. Teacher-forced "
        f"accuracy on 2,000 unseen automata; the solver's ceiling there is {solver:.4f}.",
        *("model", "precision", "epochs", "test accuracy", "bar for the best", "s", "backends"),
    )
    cases = [
        ("conv-attention", "float32", 3e-3, [hard], 4, 0.99),
        ("transformer-52k", "bf16", 1e-3, [easy, hard], 15, 0.99),
        ("lstm-531k", "bf16", 2e-3, [hard], 3, 0.25),
    ]
    for name, precision, rate, tasks, epochs, bar in cases:
        with report.row(name, precision) as row:
            most = 1 if report.small else epochs
            stages = [Stage(t.train, t.validation, max_epochs=most, threshold=0.99) for t in tasks]
            runs = [Run(seed=seed, learning_rate=rate) for seed in range(3)]
            start = time.perf_counter()
            results = train(
                factory(name),
                stages,
                runs,
                device=report.device,
                precision="float32" if report.small else precision,
            )
            seconds = time.perf_counter() - start
            taken = ["+".join(str(len(h.validation_losses)) for h in r.stages) for r in results]
            scores = [evaluate(result.model, hard.test).accuracy for result in results]
            row.add(", ".join(taken), ", ".join(f"{s:.4f}" for s in scores), bar, f"{seconds:.1f}")
            row.require(not any(result.failed for result in results), "a run diverged")
            row.require(max(scores) >= bar or report.small, "it did not learn")
            require_fast_path(report, row, results[0].backend)
