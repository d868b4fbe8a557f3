"""`train`: its checks, and the runs that it hands to the loop."""

import copy
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn

from seq_models._base.devices import checked_device, resolve_precision
from seq_models._base.errors import ModelError, list_of, require_count
from seq_models._base.names import names_of, set_names, widest
from seq_models._base.seeding import seeded
from seq_models._base.stopwatch import Stopwatch
from seq_models._files.migrations import without_later_defaults
from seq_models._files.model_files import adopt_variant, describe, weights_of
from seq_models._inference.causality import require_fit
from seq_models._inference.stacked import Alone, Stack, trained_parameters
from seq_models._models.presets import is_built_in
from seq_models._ops.streams import on_device
from seq_models._training.checkpoints import STATE_FILE, Checkpoint
from seq_models._training.curriculum import Curriculum, Run, Stage
from seq_models._training.identity import traits_of
from seq_models._training.loop import Loop
from seq_models._training.state import Progress, RunResult, RunState

# A model that is handed in again for the same checkpoint has been trained since it began.
_begun = WeakKeyDictionary[nn.Module, dict[Path, dict[str, Any]]]()


def train(
    make_model: Callable[[int], nn.Module],
    stages: Sequence[Stage],
    runs: Sequence[Run] = (Run(),),
    *,
    batch_size: int = 24,
    device: str | torch.device = "cpu",
    precision: str = "float32",
    snapshots: int = 0,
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
        snapshots: how many models to keep along each run: the untrained one, and then ones at
            steps that grow geometrically to the last. A run that ends early has fewer.
        progress: called after every step. An exception from it ends the training; checkpoints
            then stand at the last validation.
        finished: called with the runs that have just ended, by their index in `runs`, once their
            checkpoints are written. It gets every run once, also one that had ended before.

    Returns:
        A result for each run, in order.

    Raises:
        ModelError: before any training, for bad settings or data, a model that does not fit the
            data or is not causal, or a checkpoint that is damaged, or of other settings, data or
            code.
        OSError: if a checkpoint cannot be written. The one before it stays whole.
        torch.OutOfMemoryError: if the GPU cannot hold even one run. A larger group is halved.
    """
    require_count("snapshots", snapshots, least=0)
    resolve_precision(precision, device)
    target = checked_device(device)
    with on_device(target):
        with Stopwatch.phase("data"):
            curriculum, states = prepare(make_model, stages, runs, batch_size, target)
            steps = snapshot_steps(snapshots, states[0].steps_left())
            # Copied before training, which may leave attributes that cannot be.
            blanks = [copy.deepcopy(state.model) if steps else state.model for state in states]
            checkpoints = {}
            for state in states:
                state.snapshot_steps, state.snapshots = steps, {0: state.best} if 0 in steps else {}
                if state.run.checkpoint is not None:
                    checkpoints[state] = _checkpoint(state, curriculum, int(snapshots))
        results: dict[int, RunResult] = {}

        def ended(indices: list[int]) -> None:
            results.update({index: _result(states[index], blanks[index]) for index in indices})
            if finished is not None:
                finished({index: results[index] for index in indices})

        Loop(states, checkpoints, progress, finished=ended).run(target, precision)
    return [results[index] for index in range(len(states))]


def snapshot_steps(count: int, total: int) -> list[int]:
    """0, and then steps that grow by one factor: at most 2, and 100 in all."""
    if count < 2 or count > total:
        return list(range(total + 1)[-count:]) if count else []
    factor = min(2, 100 ** (1 / max(1, count - 2)))
    steps = [0]
    for left in reversed(range(count - 1)):
        steps.append(min(max(round(total / factor**left), steps[-1] + 1), total - left))
    return steps


def _checkpoint(state: RunState, curriculum: Curriculum, snapshots: int) -> Checkpoint:
    run, folder = state.run, Path(state.run.checkpoint or "")
    own = {
        "model": describe(state.model),
        "seed": int(run.seed),
        "learning_rate": float(run.learning_rate),
        "weight_decay": float(run.weight_decay),
        "clip_norm": None if run.clip_norm is None else float(run.clip_norm),
        "schedule": run.schedule,
        "warmup_steps": int(run.warmup_steps),
        "decay_all": state.decay_all,
        "snapshots": snapshots,
    }
    names = {"the names of the tokens and classes": list(map(list, curriculum.names))}
    traits = _begun.setdefault(state.model, {}).setdefault(folder.resolve(), traits_of(state.model))
    identity = curriculum.identity | without_later_defaults(own)
    return Checkpoint(folder / STATE_FILE, identity, folder, traits | names)


def _result(state: RunState, blank: nn.Module) -> RunResult:
    adopt_variant(blank, describe(state.model))
    snapshots = {step: copy.deepcopy(blank).eval() for step in sorted(state.snapshots)}
    for step, model in snapshots.items():
        model.load_state_dict(state.snapshots[step])
    model, histories = state.model.eval(), tuple(state.histories)
    return RunResult(state.run, model, histories, state.failure, state.backend, snapshots)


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
    curriculum = Curriculum.of(list_of(Stage, stages, "stages"), batch_size)
    runs = list_of(Run, runs, "runs")
    for field in ("checkpoint", "tensorboard"):
        folders = [
            Path(path).resolve() for run in runs if (path := getattr(run, field)) is not None
        ]
        if len(set(folders)) < len(folders):
            raise ModelError(f"Two runs have the {field} {max(folders, key=folders.count)}.")
    return curriculum, start(make_model, runs, curriculum, device)


def start(
    make_model: Callable[[int], nn.Module],
    runs: Sequence[Run],
    curriculum: Curriculum,
    device: torch.device,
) -> list[RunState]:
    """The runs before their first step, with models that have been checked against all the data."""
    data = [d for lesson in curriculum.lessons for d in (lesson.sampler.data(0), lesson.validation)]
    states, checked = [], dict[Hashable, int]()  # the length at which each shape has passed
    for run in runs:
        with seeded(int(run.seed), device):
            model = _trainable(make_model(int(run.seed))).to(device)
            ordinary = all(p.requires_grad and p.dtype == torch.float32 for p in model.parameters())
            stack = Stack if is_built_in(model) and ordinary else Alone
            if (shape := stack.shape(model)) not in checked:  # fail now, not in a late stage
                for samples in data:
                    checked[shape] = require_fit(model, samples, checked.get(shape, 1))
        if not names_of(model).agree(curriculum.names):
            raise ModelError(
                "The model was trained with another vocabulary, in which the data's tokens or "
                "classes have other numbers. Make the data with the model's vocabulary."
            )
        set_names(model, widest([names_of(model), curriculum.names]))
        spares = run.weight_decay and not run.decay_all and stack.decayed([model]) is not None
        first, lessons = weights_of(model), curriculum.lessons
        states.append(RunState(run, model, first, lessons, stack, not spares, checked[shape]))
    parameters = [id(p) for state in states for p in trained_parameters(state.model)]
    if len(set(parameters)) < len(parameters):
        raise ModelError("Two runs share parameters. make_model must build a new model.")
    return states


def _trainable(model: object) -> nn.Module:
    if not isinstance(model, nn.Module):
        raise ModelError(f"make_model must return an nn.Module, not {type(model).__name__}.")
    if not trained_parameters(model):
        raise ModelError("The model has no parameter that requires a gradient.")
    if any(parameter.is_complex() for parameter in model.parameters()):
        raise ModelError("Complex parameters cannot be trained. Store torch.view_as_real(p).")
    return model
