"""`train`: its checks, and the parts that it hands to the loop."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from seq_models._base.errors import ModelError, require_choice, require_count
from seq_models._training.curriculum import Run, Stage
from seq_models._training.grouping import teams
from seq_models._training.lesson import Curriculum
from seq_models._training.loop import Loop
from seq_models._training.results import Progress, RunResult
from seq_models._training.run_folders import RunFolders
from seq_models._training.starting import start
from seq_models._training.state import RunState
from seq_models._training.tensorboard import logs_of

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
) -> list[RunResult]:
    """Take each run through the stages with AdamW, on the cross-entropy at the scored positions.

    Built-in models of one shape advance together. Any other causal module trains by itself. A
    run's data order and dropout depend on its own seed and step alone. A run that diverges is
    marked as failed, and the others go on.

    Args:
        make_model: a new model for a run's seed. The global generators are seeded during the
            call and put back after it, so an ordinary module may ignore the argument. Its forward
            takes (tokens) and gives [B, T, classes], or (tokens, positions) and [B, Q, classes].
        stages: the curriculum; one stage for plain training.
        runs: the settings of each run.
        batch_size: the rows in one step of one run.
        device: "cpu", "cuda" or "cuda:N".
        precision: "float32", or on CUDA "bf16". Weights and AdamW stay in float32.
        progress: called after every step. An exception from it ends the training; checkpoints
            then stand at the last validation.

    Returns:
        A result for each run, in order.

    Raises:
        ModelError: before any training, for bad settings or data, a model that does not fit the
            data or is not causal, or a checkpoint that is damaged or another run's.
        OSError: if a checkpoint cannot be written. The one before it stays whole.
    """
    if isinstance(make_model, nn.Module) or not callable(make_model):
        raise ModelError("make_model must be a function from a seed to a new model.")
    require_count("batch_size", batch_size)
    target = _device(device, precision)
    curriculum = Curriculum.of(_list_of(Stage, stages, "stages"), batch_size)
    runs = _list_of(Run, runs, "runs")
    for field in ("checkpoint", "tensorboard"):
        folders = [
            Path(path).resolve() for run in runs if (path := getattr(run, field)) is not None
        ]
        if len(set(folders)) < len(folders):
            raise ModelError(f"Two runs have the {field} {max(folders, key=folders.count)}.")

    on_gpu = torch.cuda.device(target) if target.type == "cuda" else nullcontext()
    with on_gpu, torch.enable_grad():
        states = [start(make_model, run, curriculum, target) for run in runs]
        parameters = [id(p) for s in states for p in s.model.parameters() if p.requires_grad]
        if len(set(parameters)) < len(parameters):
            raise ModelError("Two runs share parameters. make_model must build a new model.")
        checkpoints = RunFolders(curriculum, precision)
        for state in states:
            checkpoints.restore(state)
        with logs_of(states) as logs:

            def validated(state: RunState) -> None:
                checkpoints.store(state)
                logs.update(state)

            Loop(states, curriculum.lessons, validated, progress).run(
                (partial(kind, precision=precision), team)
                for kind, team in teams(states, curriculum.lessons, target)
            )
    return [state.result() for state in states]


def _list_of(kind: type[Item], items: Sequence[Item], name: str) -> list[Item]:
    if not (isinstance(items, Sequence) and items and all(isinstance(i, kind) for i in items)):
        raise ModelError(f"{name} must be a list of one or more {kind.__name__} objects.")
    return list(items)


def _device(name: str | torch.device, precision: str) -> torch.device:
    require_choice("precision", precision, ("float32", "bf16"))
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise ModelError(f"Unknown device {name!r}. Use 'cpu', 'cuda' or 'cuda:N'.") from error
    require_choice("device", device.type, ("cpu", "cuda"))
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        count = torch.cuda.device_count()
        raise ModelError(f"There is no device {name}: torch sees {count} GPUs. Use 'cpu'.")
    if device.type == "cpu" and precision == "bf16":
        raise ModelError("precision='bf16' needs CUDA. On the CPU, use 'float32'.")
    return device
