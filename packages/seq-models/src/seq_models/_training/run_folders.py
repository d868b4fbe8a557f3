"""A run's checkpoint folder: its best weights, and its whole state."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from seq_models._base.errors import ModelError
from seq_models._files.migrations import without_later_defaults
from seq_models._files.model_files import MODEL_FILE, describe, write_model
from seq_models._training.lesson import Curriculum
from seq_models._training.resume import read_state, write_state
from seq_models._training.state import RunState

_STATE_FILE = "state.safetensors"


class RunFolders:
    """Stores and restores the runs of one call to `train`."""

    def __init__(self, curriculum: Curriculum, precision: str) -> None:
        self._lessons = curriculum.lessons
        self._shared = {"precision": precision} | curriculum.identity

    def _identity(self, state: RunState) -> dict[str, Any]:
        run = state.run
        own = {
            "model": describe(state.model),
            "seed": int(run.seed),
            "learning_rate": float(run.learning_rate),
            "weight_decay": float(run.weight_decay),
            "clip_norm": None if run.clip_norm is None else float(run.clip_norm),
            "schedule": run.schedule,
            "warmup_steps": int(run.warmup_steps),
        }
        return self._shared | without_later_defaults(own)

    def store(self, state: RunState) -> None:
        """The state goes last: a crash between the two files only repeats some steps."""
        if state.run.checkpoint is not None:
            folder = Path(state.run.checkpoint)
            write_model(folder / MODEL_FILE, state.model, state.best)
            write_state(folder / _STATE_FILE, state, self._identity(state))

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
        check = partial(_require_same_run, folder, self._identity(state))
        read_state(folder / _STATE_FILE, state, self._lessons, check)


def _require_same_run(folder: Path, wanted: Mapping[str, Any], stored: Mapping[str, Any]) -> None:
    for key in sorted({*wanted, *stored}):
        if stored.get(key) != wanted.get(key):
            was, now = (repr(of[key]) if key in of else "the default" for of in (stored, wanted))
            raise ModelError(
                f"{folder} belongs to another run: its {key} is {was}, not {now}. Use another "
                "folder, or delete this one to start over."
            )
