"""A run's checkpoint folder: its best weights, and the whole state from which it goes on."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from seq_models._base.errors import ModelError
from seq_models._files.model_files import MODEL_FILE, describe, set_weights, weights_of
from seq_models._files.tensor_files import read_tensors, write_tensors
from seq_models._training.curriculum import Lesson
from seq_models._training.results import History
from seq_models._training.state import RunState

_STATE_FILE = "state.safetensors"
_KIND = "training state"
_CURVES = ("losses", "accuracies", "validation_losses", "validation_accuracies")


class Checkpoints:
    """Stores and restores the runs of one call to `train`."""

    def __init__(self, lessons: Sequence[Lesson], precision: str) -> None:
        self._lessons = lessons
        self._shared: dict[str, Any] = {"precision": precision}
        for lesson in lessons:
            self._shared |= {f"stages[{lesson.index}] {k}": v for k, v in lesson.identity().items()}

    def _identity(self, state: RunState) -> dict[str, Any]:
        run = state.run
        return self._shared | {
            "model": describe(state.model),
            "seed": int(run.seed),
            "learning_rate": float(run.learning_rate),
            "weight_decay": float(run.weight_decay),
            "clip_norm": None if run.clip_norm is None else float(run.clip_norm),
        }

    def store(self, state: RunState) -> None:
        """The state goes last: a crash between the two files only repeats the epoch."""
        if state.run.checkpoint is None:
            return
        folder = Path(state.run.checkpoint)
        parts = {"best": state.best, "buffers": dict(state.model.named_buffers())}
        if state.moments is not None:
            parts |= {"latest": weights_of(state.model), "adamw": {"moments": state.moments}}
        for index, history in enumerate(state.histories):
            parts[f"stage{index}"] = {n: torch.from_numpy(getattr(history, n)) for n in _CURVES}
        tensors = {f"{part}/{k}": v for part, named in parts.items() for k, v in named.items()}
        record = {
            "identity": self._identity(state),
            "stage": state.stage,
            "stages_begun": len(state.histories),
            "failure": state.failure,
            "backend": state.backend,
        }
        write_tensors(folder / MODEL_FILE, "model", state.best, describe(state.model))
        write_tensors(folder / _STATE_FILE, _KIND, tensors, record)

    def restore(self, state: RunState) -> None:
        """Bring a new run to where its checkpoint stands, if it has one."""
        if state.run.checkpoint is None:
            return
        folder = Path(state.run.checkpoint)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ModelError(f"The checkpoint {folder} cannot be a folder: {error}") from error
        for name in (MODEL_FILE, _STATE_FILE):
            for abandoned in folder.glob(f".{name}.*.partial"):
                abandoned.unlink()
        file = folder / _STATE_FILE
        if not file.exists():
            return
        tensors, record = read_tensors(file, _KIND)
        try:
            self._require_same_run(record["identity"], state, folder)
            self._fill(state, tensors, record, file)
        except (KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{file} is damaged ({error!r}). Delete it to start over.") from error

    def _require_same_run(self, stored: Mapping[str, Any], state: RunState, folder: Path) -> None:
        wanted = self._identity(state)
        for key in sorted({*wanted, *stored}):
            if stored.get(key) != wanted.get(key):
                raise ModelError(
                    f"{folder} belongs to another run: its {key} is {stored.get(key)!r}, not "
                    f"{wanted.get(key)!r}. Use another folder, or delete this one to start over."
                )

    def _fill(
        self, state: RunState, tensors: Mapping[str, Tensor], record: Mapping[str, Any], file: Path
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
        for lesson in self._lessons[: record["stages_begun"]]:
            curves = {name: part(f"stage{lesson.index}")[name].numpy() for name in _CURVES}
            state.histories.append(History(**curves, steps_per_epoch=lesson.steps_per_epoch))
