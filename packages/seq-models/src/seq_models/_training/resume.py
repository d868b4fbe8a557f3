"""The file of a run's whole state, from which it goes on."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from seq_models._base.errors import ModelError
from seq_models._files import migrations
from seq_models._files.model_files import set_weights, weights_of
from seq_models._files.tensor_files import read_tensors, write_tensors
from seq_models._training.lesson import Lesson
from seq_models._training.state import RunState, history_of

_KIND = "training state"
_CURVES = ("losses", "accuracies", "validation_losses", "validation_accuracies")


def state_writer(file: Path, state: RunState, identity: Mapping[str, Any]) -> Callable[[], None]:
    """A call that writes the state as it is now, at any later time and without the device.

    `identity` is all that decides the run's result, as JSON.
    """
    buffers = {name: b.detach().to("cpu", copy=True) for name, b in state.model.named_buffers()}
    parts = {"best": state.best, "buffers": buffers}
    if state.moments is not None:
        parts |= {"latest": weights_of(state.model), "adamw": {"moments": state.moments}}
    for index, history in enumerate(state.histories):
        parts[f"stage{index}"] = {n: torch.from_numpy(getattr(history, n)) for n in _CURVES}
    tensors = {f"{part}/{k}": v for part, named in parts.items() for k, v in named.items()}
    record = {
        "identity": identity,
        "stage": state.stage,
        "stages_begun": len(state.histories),
        "failure": state.failure,
        "backend": dict(state.backend),
    }
    return partial(write_tensors, file, _KIND, tensors, record)


def read_state(
    file: Path,
    state: RunState,
    lessons: Sequence[Lesson],
    require_same_run: Callable[[Mapping[str, Any]], None],
) -> None:
    """Bring a new run to where the file stands, if it exists and its identity passes."""
    if not file.exists():
        return
    tensors, record = read_tensors(file, _KIND, migrations.CLASSIFIER_TRAINING)
    try:
        require_same_run(record["identity"])
        if record["kind"] == migrations.CLASSIFIER_TRAINING:
            tensors, record = migrations.as_training_state(tensors, record)
        _fill(state, lessons, tensors, record, file)
    except (LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"{file} is damaged ({error!r}). Delete it to start over.") from error


def _fill(
    state: RunState,
    lessons: Sequence[Lesson],
    tensors: Mapping[str, Tensor],
    record: Mapping[str, Any],
    file: Path,
) -> None:
    def part(name: str) -> dict[str, Tensor]:
        prefix = f"{name}/"
        return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

    state.best = part("best")
    set_weights(state.model, part("latest") or state.best, file)
    buffers = part("buffers")  # with those that a state_dict leaves out
    for name, buffer in state.model.named_buffers():
        buffer.copy_(buffers[name])
    state.moments = part("adamw").get("moments")
    state.stage, state.failure = record["stage"], record["failure"]
    state.backend = dict(record["backend"])
    for lesson in lessons[: record["stages_begun"]]:
        curves = (part(f"stage{lesson.index}")[name].numpy() for name in _CURVES)
        state.histories.append(history_of(lesson, *curves))
