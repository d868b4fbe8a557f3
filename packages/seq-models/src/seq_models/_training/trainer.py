"""`train`: its checks, and the parts that it hands to the loop."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from seq_models._base.devices import checked_device, resolve_precision
from seq_models._base.errors import ModelError, require_count
from seq_models._base.stopwatch import OTHER, Stopwatch
from seq_models._ops.backend import merge_backends
from seq_models._ops.streams import on_device
from seq_models._training.curriculum import Run, Stage
from seq_models._training.grouping import teams
from seq_models._training.lesson import Curriculum
from seq_models._training.loop import Loop
from seq_models._training.results import Progress, RunResult
from seq_models._training.run_folders import RunFolders
from seq_models._training.starting import start
from seq_models._training.state import RunState
from seq_models._training.tensorboard import logs_of
from seq_models._training.writer import Writer

Item = TypeVar("Item")


def train(
    make_model: Callable[[int], nn.Module],
    stages: Sequence[Stage],
    runs: Sequence[Run] = (Run(),),
    *,
    batch_size: int = 24,
    device: str | torch.device = "cpu",
    precision: str = "float32",
    progress: Callable[[Progress], None] | None = None,
    finished: Callable[[dict[int, RunResult]], None] | None = None,
) -> list[RunResult]:
    """Take each run through the stages with AdamW, on the cross-entropy at the scored positions.

    Built-in models of one shape advance together. Any other causal module trains by itself. A
    run's data order and dropout depend on its own seed and step alone. A run that diverges is
    marked as failed, and the others go on. Calls from several threads share a GPU, each on a
    stream of its own: see `own_stream`.

    Args:
        make_model: a new model for a run's seed. The global generators are seeded during the
            call and put back after it, so an ordinary module may ignore the argument. Its forward
            takes (tokens) and gives [B, T, classes], or (tokens, positions) and [B, Q, classes].
        stages: the curriculum; one stage for plain training.
        runs: the settings of each run.
        batch_size: the rows in one step of one run.
        device: "cpu", "cuda" or "cuda:N".
        precision: "float32"; on CUDA "bf16"; or "auto", which is "bf16" where the GPU has it and
            resumes a checkpoint of either. Weights and AdamW stay in float32.
        progress: called after every step. An exception from it ends the training; checkpoints
            then stand at the last validation.
        finished: called with the runs that have just ended, by their index in `runs`, once their
            checkpoints are written. It gets every run once, also one that had ended before.

    Returns:
        A result for each run, in order.

    Raises:
        ModelError: before any training, for bad settings or data, a model that does not fit the
            data or is not causal, or a checkpoint that is damaged or another run's.
        OSError: if a checkpoint cannot be written. The one before it stays whole.
        torch.OutOfMemoryError: if the GPU cannot hold even one run. A larger group is halved.
    """
    target, exact = checked_device(device), resolve_precision(precision, device)
    with on_device(target), torch.enable_grad(), Writer(background=target.type == "cuda") as writer:
        with Stopwatch.phase("data"):
            curriculum, states = prepare(make_model, stages, runs, batch_size, target)
        lessons, checkpoints = curriculum.lessons, RunFolders(curriculum, exact, writer)
        with Stopwatch.phase("storing"):
            for state in states:
                checkpoints.restore(state, any_precision=precision == "auto")
                if precision == "auto" and state.steps_left(lessons):
                    merge_backends(state.backend, {"precision": exact})

        def announce(some: Sequence[RunState]) -> None:
            ended = [state for state in some if not state.steps_left(lessons)]
            if ended and finished is not None:
                writer.wait(ended)
                with Stopwatch.phase(OTHER):
                    finished({states.index(state): state.result() for state in ended})

        with logs_of(states) as logs:

            def validated(some: list[RunState]) -> None:
                for state in some:
                    checkpoints.store(state)
                    logs.update(state)
                announce(some)

            announce(states)
            Loop(dict.fromkeys(states, lessons), validated, progress).run(
                (partial(kind, precision=exact), team)
                for kind, team in teams(states, lessons, target)
            )
    return [state.result() for state in states]


def prepare(
    make_model: Callable[[int], nn.Module],
    stages: Sequence[Stage],
    runs: Sequence[Run],
    batch_size: int,
    device: torch.device,
) -> tuple[Curriculum, list[RunState]]:
    """Check `train`'s arguments, and make its runs."""
    if isinstance(make_model, nn.Module) or not callable(make_model):
        raise ModelError("make_model must be a function from a seed to a new model.")
    require_count("batch_size", batch_size)
    curriculum = Curriculum.of(_list_of(Stage, stages, "stages"), batch_size)
    runs = _list_of(Run, runs, "runs")
    for field in ("checkpoint", "tensorboard"):
        folders = [
            Path(path).resolve() for run in runs if (path := getattr(run, field)) is not None
        ]
        if len(set(folders)) < len(folders):
            raise ModelError(f"Two runs have the {field} {max(folders, key=folders.count)}.")
    return curriculum, start(make_model, runs, curriculum, device)


def _list_of(kind: type[Item], items: Sequence[Item], name: str) -> list[Item]:
    if not (isinstance(items, Sequence) and items and all(isinstance(i, kind) for i in items)):
        raise ModelError(f"{name} must be a list of one or more {kind.__name__} objects.")
    return list(items)
