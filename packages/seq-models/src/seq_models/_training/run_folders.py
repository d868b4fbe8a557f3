"""A run's checkpoint folder: its best weights, and its whole state."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from seq_models._base.errors import ModelError
from seq_models._files.migrations import without_later_defaults
from seq_models._files.model_files import MODEL_FILE, describe, write_model
from seq_models._training.lesson import Curriculum
from seq_models._training.resume import read_state, state_writer
from seq_models._training.state import RunState
from seq_models._training.writer import Writer

_STATE_FILE = "state.safetensors"


class RunFolders:
    """Stores and restores the runs of one call to `train`."""

    def __init__(self, curriculum: Curriculum, precision: str, writer: Writer) -> None:
        self._lessons, self._writer = curriculum.lessons, writer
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
        if state.run.checkpoint is None:
            return
        folder, best = Path(state.run.checkpoint), state.best
        write_state = state_writer(folder / _STATE_FILE, state, self._identity(state))

        def write() -> None:
            write_model(folder / MODEL_FILE, state.model, best)
            write_state()

        self._writer.submit(state, write)

    def restore(self, state: RunState, *, any_precision: bool) -> None:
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
        free = {"precision"} if any_precision else set()
        check = partial(_require_same_run, folder, self._identity(state), free)
        read_state(folder / _STATE_FILE, state, self._lessons, check)


def _require_same_run(
    folder: Path, wanted: Mapping[str, Any], free: set[str], stored: Mapping[str, Any]
) -> None:
    for key in sorted({*wanted, *stored} - free):
        if stored.get(key) != wanted.get(key):
            was, now = (repr(of[key]) if key in of else "the default" for of in (stored, wanted))
            raise ModelError(
                f"{folder} belongs to another run: its {key} is {was}, not {now}. Use another "
                "folder, or delete this one to start over."
            )
