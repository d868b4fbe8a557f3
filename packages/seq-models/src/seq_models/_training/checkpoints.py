"""A run's checkpoint: its whole state in one file, and how that is known to be this run's."""

import copy
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent import futures
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any, NoReturn, Self

import torch
from torch import Tensor, nn

from seq_models._base.errors import ModelError
from seq_models._base.stopwatch import Stopwatch
from seq_models._files import migrations
from seq_models._files.model_files import (
    MODEL_FILE,
    adopt_variant,
    describe,
    load_model,
    set_weights,
    weights_of,
    write_model,
)
from seq_models._files.tensor_files import read_tensors, write_tensors
from seq_models._inference.causality import holds_other_code
from seq_models._inference.stacked import Alone, Table, scores
from seq_models._models.modules import device_of
from seq_models._ops import streams
from seq_models._training.identity import changed_trait
from seq_models._training.state import RunState, history_of

STATE_FILE = "state.safetensors"
_KIND = "training state"
_CURVES = ("losses", "accuracies", "validation_losses", "validation_accuracies")
_SNAPSHOT = "snapshots/step-{}.safetensors"
# What a file that lacks these settings was trained with.
_UNSTATED = {"precision": "float32", "decay_all": True, "snapshots": 0}


@dataclass
class Checkpoint:
    """The file of a run's state. With a `folder`, its best weights and snapshots go there too."""

    file: Path
    identity: dict[str, Any]  # all settings and data that decide the result, as JSON
    folder: Path | None = None
    traits: dict[str, Any] = field(default_factory=dict)  # see `traits_of`
    _written: set[int] = field(default_factory=set)  # the snapshots that are on disk

    def write(self, state: RunState) -> Callable[[], None]:
        """A call that writes the state as it is now, at any later time and without the device."""
        model, best, snapshots = state.model, state.best, dict(state.snapshots)
        buffers = {name: b.detach().to("cpu", copy=True) for name, b in model.named_buffers()}
        parts = {"best": best, "buffers": buffers}
        if state.moments is not None:
            parts |= {"latest": weights_of(model), "adamw": {"moments": state.moments}}
        for index, history in enumerate(state.histories):
            parts[f"stage{index}"] = {n: torch.from_numpy(getattr(history, n)) for n in _CURVES}
        tensors = {f"{part}/{k}": v for part, named in parts.items() for k, v in named.items()}
        record = {
            "identity": self.identity,
            "traits": self.traits | _data_seen(state),
            "stage": state.stage,
            "stages_begun": len(state.histories),
            "failure": state.failure,
            "backend": dict(state.backend),
            "snapshots": list(snapshots),
        }

        def write() -> None:
            if self.folder is not None:
                for step, stale in _snapshot_files(self.folder).items():
                    if snapshots and step not in snapshots:  # of a training that started over
                        stale.unlink()
                write_model(self.folder / MODEL_FILE, model, best)
                for step in snapshots.keys() - self._written:
                    write_model(self.folder / _SNAPSHOT.format(step), model, snapshots[step])
                    self._written.add(step)
            write_tensors(self.file, _KIND, tensors, record)  # last: a crash only repeats steps

        return write

    def restore(self, state: RunState, precision: str, *, any_precision: bool) -> None:
        """Bring a new run to where the file stands, if it exists and is this run's."""
        self.identity["precision"] = precision
        if self.folder is not None:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise ModelError(
                    f"The checkpoint {self.folder} cannot be a folder: {error}"
                ) from error
            for name in (f".{MODEL_FILE}", f".{STATE_FILE}", "snapshots/.step-*"):
                for abandoned in self.folder.glob(f"{name}.*.partial"):
                    abandoned.unlink()
        if not self.file.exists():
            return
        tensors, record = read_tensors(self.file, _KIND, migrations.CLASSIFIER_TRAINING)
        try:
            stored = _UNSTATED | record["identity"]
            if "model" in stored and "model" in self.identity:
                adopt_variant(state.model, stored["model"])
                self.identity["model"] = describe(state.model)
            if state.run.decay_all is None:
                state.decay_all = self.identity["decay_all"] = stored["decay_all"]
            self._require_same(stored | ({"precision": precision} if any_precision else {}))
            if record["kind"] == migrations.CLASSIFIER_TRAINING:
                tensors, record = migrations.as_training_state(tensors, record)
            self._require_traits(record, self.traits)
            as_validated = self._fill(state, tensors, record)
        except (LookupError, TypeError, AttributeError) as error:
            raise ModelError(
                f"{self.file} is damaged ({error!r}). Delete it to start over."
            ) from error
        self._require_traits(record, _data_seen(state))
        if as_validated and holds_other_code(state.model):
            self._require_same_scores(state)

    def _fill(
        self, state: RunState, tensors: Mapping[str, Tensor], record: Mapping[str, Any]
    ) -> bool:
        """Returns whether the model is now as it was at one of its validations."""

        def part(name: str) -> dict[str, Tensor]:
            prefix = f"{name}/"
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        state.best, state.moments = part("best"), part("adamw").get("moments")
        set_weights(state.model, part("latest") or state.best, self.file)
        buffers, settled = part("buffers"), True  # with those that a state_dict leaves out
        for name, buffer in state.model.named_buffers():
            settled &= torch.equal(buffer.cpu(), buffers[name])
            buffer.copy_(buffers[name])
        state.stage, state.failure = record["stage"], record["failure"]
        state.backend = dict(record["backend"])
        for lesson in state.lessons[: record["stages_begun"]]:
            curves = (part(f"stage{lesson.index}")[name].numpy() for name in _CURVES)
            state.histories.append(history_of(lesson, *curves))
        for step in record.get("snapshots", ()):
            state.snapshots[step], _ = read_tensors(
                self.file.parent / _SNAPSHOT.format(step), "model"
            )
            self._written.add(step)
        return not state.failure and (settled or state.moments is not None)

    def _require_same(self, stored: Mapping[str, Any]) -> None:
        wanted = _UNSTATED | self.identity
        for key in sorted({*wanted, *stored}):
            if stored.get(key) != wanted.get(key):
                was, now = (
                    repr(of[key]) if key in of else "the default" for of in (stored, wanted)
                )
                self._refuse(f"its {key} is {was}, not {now}")

    def _require_traits(self, record: Mapping[str, Any], traits: Mapping[str, Any]) -> None:
        if name := changed_trait(record.get("traits", {}), traits):
            self._refuse(f"it differs in {name}")

    def _require_same_scores(self, state: RunState) -> None:
        """This finds what traits miss, such as an edited library or a file that it reads."""
        history, lesson = state.histories[-1], state.lessons[len(state.histories) - 1]
        was = history.validation_losses[history.best_epoch if state.moments is None else -1]
        ((now, _),) = scores(
            Alone([state.model]), Table([lesson.validation], device_of(state.model))
        )
        if not abs(now - was) <= 0.02 + 0.05 * was:  # far above the rounding of bf16
            self._refuse(
                f"its weights had a validation loss of {was:.3g}, and with this model's code they "
                f"have {now:.3g}"
            )

    def _refuse(self, difference: str) -> NoReturn:
        raise ModelError(
            f"{self.folder or self.file} belongs to another run: {difference}. Repeat the first "
            "call with a freshly built model, use another checkpoint, or delete this one to start "
            "over."
        )


def _data_seen(state: RunState) -> dict[str, str]:
    return {
        f"the later epochs of stages[{lesson.index}]": lesson.sampler.digest(len(history.losses))
        for lesson, history in zip(state.lessons, state.histories, strict=False)
    }


def _snapshot_files(folder: Path) -> dict[int, Path]:
    named = {file.stem.removeprefix("step-"): file for file in folder.glob(_SNAPSHOT.format("*"))}
    return dict(sorted((int(step), file) for step, file in named.items() if step.isdecimal()))


def load_snapshots(
    folder: str | os.PathLike[str], *, into: nn.Module | None = None
) -> dict[int, nn.Module]:
    """The models that `train(..., snapshots=N)` kept in a run's checkpoint folder, by their steps.

    Args:
        folder: the run's checkpoint.
        into: as for `load_model`, but each snapshot goes into a copy of it.

    Raises:
        ModelError: if the folder has no snapshot, or as `load_model` does.
    """
    files, state = _snapshot_files(Path(folder)), Path(folder, STATE_FILE)
    if files and state.exists():  # an earlier training in the folder may have left others
        steps = read_tensors(state, _KIND)[1].get("snapshots", ())
        files = {step: Path(folder, _SNAPSHOT.format(step)) for step in sorted(steps)}
    if not files:
        raise ModelError(f"{folder} holds no snapshots. Train with a checkpoint and snapshots=N.")
    return {step: load_model(file, into=copy.deepcopy(into)) for step, file in files.items()}


class Writer:
    """Makes the writes in order, if need be in the background, so that a GPU waits for no disk.

    There a run's latest write replaces one that still waits. A write's error is raised by a later
    call. Leaving the `with` block waits for all writes.
    """

    def __init__(self, *, background: bool) -> None:
        self._thread = futures.ThreadPoolExecutor(1) if background else None
        self._waiting: dict[Hashable, Callable[[], None]] = {}
        self._lock = Lock()
        self._jobs: list[tuple[Hashable, futures.Future[None]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._thread is not None:
            streams.aside(self._thread.shutdown)
            if kind is None:
                self._forget_done()

    def submit(self, run: Hashable, write: Callable[[], None]) -> None:
        """`write` must not touch the device, nor read anything that training goes on to change."""
        if self._thread is None:
            write()
            return
        self._forget_done()
        with self._lock:
            if run not in self._waiting:
                self._jobs.append((run, self._thread.submit(self._write, run)))
            self._waiting[run] = write

    def wait(self, runs: Iterable[Hashable]) -> None:
        """Until these runs' latest writes are on disk."""
        wanted = set(runs)
        if jobs := [job for run, job in self._jobs if run in wanted]:
            streams.aside(lambda: futures.wait(jobs))
        self._forget_done()

    def _write(self, run: Hashable) -> None:
        with self._lock:
            write = self._waiting.pop(run)
        with Stopwatch.phase("storing"):
            write()

    def _forget_done(self) -> None:
        while self._jobs and self._jobs[0][1].done():
            self._jobs.pop(0)[1].result()
