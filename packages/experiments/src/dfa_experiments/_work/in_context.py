"""Training a sequence model on a task, as shared work. torch is imported only when it is needed."""

import json
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field

from dfa_experiments._api.work import Estimate, Monitor, Work
from dfa_experiments._base.contents import Use
from dfa_experiments._base.errors import ExperimentError, warn
from dfa_experiments._base.user_code import is_reference, unusual
from dfa_experiments._tasks.registry import option_defaults
from dfa_experiments._tasks.trajectories import may_share_automata
from dfa_experiments._work.settings import InContextSetUp

if TYPE_CHECKING:
    from dfa_experiments._work.sequence_training import TrainedModel

_PER_RUN = {"lr", "weight_decay", "decay_all", "clip_norm", "schedule", "warmup_steps"}


class InContextTraining(Work["TrainedModel"]):
    kind: str = "in-context"
    settings: InContextSetUp
    seed: int
    snapshot: int | None = Field(None, exclude=True)

    def shape(self) -> Hashable:
        shared = self.settings.model_dump(mode="json", exclude=_PER_RUN)
        return json.dumps([shared, self._revisions()], sort_keys=True)

    def variant(self) -> Hashable:
        return self.shape()

    def describe(self) -> str:
        settings = self.settings
        model, *tasks = (
            Path(name).name + "".join(f" {key}={value}" for key, value in options.items())
            for name, options in ((settings.model, settings.model_options), *settings._stages())
        )
        return f"{model} on {' then '.join(tasks)}"

    def check(self, device: str) -> None:
        from dfa_experiments._work import sequence_model

        settings = self.settings
        if settings.precision == "bf16" and device == "cpu":
            raise ExperimentError(
                "precision=bf16 needs --device cuda. On a CPU, give precision=float32."
            )
        if settings.precision == "auto":
            raise ExperimentError(
                "precision=auto is settled when the runs are planned. Give it in a preset or on "
                "the command line, and not inside `needs`."
            )
        length = max(source.check() for source in settings._sources())
        model = settings.model, settings.model_options
        sequence_model.check(*model, settings._sizes(), length, device)
        for key, value in settings._within_budget().items():
            warn(f"Training ends before it reaches the whole task. Give {key}={value} or less.")

    def fill(self, device: str) -> int | None:
        from dfa_experiments._work.sequence_training import runs_to_fill

        return None if is_reference(self.settings.model) else runs_to_fill(self.settings, device)

    @classmethod
    def perform(
        cls, pieces: Sequence[tuple[Self, Path]], device: str, monitor: Monitor
    ) -> list[str | None]:
        from dfa_experiments._work.sequence_training import train

        return train(pieces, device, monitor)

    @classmethod
    def estimate(cls, works: Sequence[Self], device: str) -> Estimate:
        from dfa_experiments._work.sequence_training import estimate

        return estimate(works, device)

    def picked(self, outcome: "TrainedModel") -> "TrainedModel":
        if self.snapshot is None:
            return outcome
        step = sorted(outcome.snapshots)[: self.snapshot + 1][-1]  # It may have stopped early.
        return replace(outcome, model=outcome.snapshots[step], step=step)

    def figures(self, outcome: "TrainedModel") -> dict[str, float]:
        last, width = outcome.histories[-1], self.settings.model_options.get("width")
        return {
            "validation accuracy": last.validation_accuracies[last.best_epoch or 0],
            "validation loss": last.validation_losses[last.best_epoch or 0],
            "parameters": sum(own.numel() for own in outcome.model.parameters()),
        } | ({"width": width} if isinstance(width, int) else {})

    def open(self, folder: Path, device: str) -> "TrainedModel":
        from dfa_experiments._work.sequence_training import open_trained

        return open_trained(self, folder, device)

    def _contents(self) -> dict[str, Use]:
        return self.settings._contents()

    def _keyed(self) -> dict[str, Any]:
        """A key never changes its meaning, so it names what was unusual when keys began."""
        keyed, settings = super()._keyed(), self.settings
        own, stages = keyed["settings"], settings._stages()
        own.pop("decay_all", None)
        if settings.weight_decay and not settings.decay_all:
            own["decay_all"] = False
        if settings.model_options.get("mixer", settings.model) == "mamba2":
            options = own.pop("model_options", {})
            options |= {} if options.pop("unit_keys", False) else {"unit_keys": False}
            own |= {"model_options": options} if options else {}
        if any(may_share_automata(stage, stages[-1]) for stage in stages[:-1]):
            own["kept apart"] = True
        return keyed


class InContextSettings(InContextSetUp):
    """A model, its task and its training. Subclass it for a study of your own.

    Return `settings.training(seed)` from the study's `needs`, and pass it to `Run.trained` for an
    object with the `.model`, its `.task` (a `Task`), that task's `.data` (for trajectories,
    `icl_data.TrajectorySplits`) and the `.histories` of its stages (`seq_models.History`).
    """

    parameters: int | None = Field(None, ge=1, le=500_000_000)
    """Sets each model's width so that it has about this many parameters."""
    snapshot: int | None = Field(None, ge=0)
    """Measures this one of the snapshots, counted from 0, in place of the best model; or all."""

    @classmethod
    def _fitted(cls, values: dict[str, object], given: Collection[str]) -> dict[str, object]:
        values = super()._fitted(values, given)
        if cls._declares("parameters") or str(values.get("parameters")).lower() == "none":
            return values
        if "model.width" in given:
            raise ExperimentError("parameters= sets the width. Give it or model.width, not both.")
        widths = {"model.width", "model.mlp_width", "model.head_size"} - {*given}
        return {key: value for key, value in values.items() if key not in widths}

    def _contents(self) -> dict[str, Use]:
        """Those of the model at the width that it is trained with."""
        return self.training(0)._contents() if self.parameters else super()._contents()

    def training(self, seed: int) -> InContextTraining:
        """The training that these settings describe. A subclass's own fields are no part of it."""
        own = {name: getattr(self, name) for name in InContextSetUp.model_fields}
        if self.parameters and not self._declares("parameters"):
            from dfa_experiments._work.sizing import sized

            options = sized(self.model, self.model_options, self._sizes(), self.parameters)
            own["model_options"] = options
        # An option that changes nothing must not make this another training.
        elif self.model_options and not is_reference(self.model):
            from dfa_experiments._work.sequence_model import usual_options

            own["model_options"] = unusual(self.model_options, usual_options(self.model))
        if self.task_options and set(self.curriculum) <= {self.task}:
            own["task_options"] = unusual(self.task_options, option_defaults(self.task))
        snapshot = None if self._declares("snapshot") else self.snapshot
        if snapshot is not None and snapshot >= self.snapshots:
            raise ExperimentError(f"snapshot={snapshot} needs snapshots={snapshot + 1} or more.")
        return InContextTraining(settings=InContextSetUp(**own), seed=seed, snapshot=snapshot)
