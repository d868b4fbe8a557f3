"""Training a sequence model on a task, as shared work. torch is imported only when it is needed."""

import inspect
import json
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dfa_experiments._api.work import Estimate, Monitor, Work
from dfa_experiments._base.errors import ExperimentError, warn
from dfa_experiments._base.user_code import is_reference
from dfa_experiments._tasks.catalogue import option_defaults
from dfa_experiments._tasks.trajectories import is_trajectories
from dfa_experiments._work.in_context_settings import InContextSetUp

if TYPE_CHECKING:
    from dfa_experiments._work.sequence_training import TrainedModel

_PER_RUN = {"lr", "weight_decay", "clip_norm", "schedule", "warmup_steps"}
# A study written before these existed may use the names for settings of its own.
_FREE_NAMES = {"schedule", "warmup_steps", "max_steps", "validate_every"}
_FREE_NAMES |= {"task_options", "curriculum_options"}


class InContextTraining(Work["TrainedModel"]):
    kind: str = "in-context"
    settings: InContextSetUp
    seed: int

    def shape(self) -> Hashable:
        return json.dumps(self.settings.model_dump(mode="json", exclude=_PER_RUN), sort_keys=True)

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
        tokens, classes = map(max, zip(*(s.check() for s in settings._sources()), strict=True))
        sequence_model.check(settings.model, settings.model_options, (tokens, classes), device)
        self._warn_of_shared_automata()

    def fill(self, device: str) -> int | None:
        from dfa_experiments._work.sequence_training import runs_to_fill

        return None if is_reference(self.settings.model) else runs_to_fill(self.settings, device)

    @classmethod
    def perform(
        cls, pieces: Sequence[tuple[Self, Path]], device: str, monitor: Monitor
    ) -> list[str | None]:
        from dfa_experiments._work.sequence_training import Member, train

        members = [Member(work.settings, work.seed, folder) for work, folder in pieces]
        return train(members, f"training {pieces[0][0].describe()}", device, monitor)

    @classmethod
    def estimate(cls, works: Sequence[Self], device: str) -> Estimate:
        from dfa_experiments._work.sequence_training import estimate

        return estimate([(work.settings, work.seed) for work in works], device)

    def open(self, folder: Path, device: str) -> "TrainedModel":
        from dfa_experiments._work.sequence_training import Member, open_trained

        return open_trained(Member(self.settings, self.seed, folder), device)

    def _warn_of_shared_automata(self) -> None:
        """Each draw keeps only its own splits apart."""
        *earlier, (task, options) = self.settings._stages()
        for name, own in earlier if is_trajectories(task) else ():
            differs = name != task or any(
                own.get(k) != options.get(k) for k in ("disjoint", "files")
            )
            if differs and (set(name.split("+")) & set(task.split("+")) or "files" in options):
                warn(
                    f"The curriculum's {name} is drawn apart from the task, so it may hold test "
                    "automata of the same size. Choose a smaller size, or curriculum=none."
                )


class InContextSettings(InContextSetUp):
    """A model, its task and its training. Subclass it for a study of your own.

    Return `settings.training(seed)` from the study's `needs`, and pass it to `Run.trained` for an
    object with the `.model`, its `.task` (a `Task`), that task's `.data` (for trajectories,
    `icl_data.TrajectorySplits`) and the `.histories` of its stages (`seq_models.History`).
    """

    def training(self, seed: int) -> InContextTraining:
        """The training that these settings describe. A subclass's own fields are no part of it."""
        subclasses = [c for c in type(self).__mro__ if c is not InContextSetUp]
        taken = _FREE_NAMES & {name for c in subclasses for name in inspect.get_annotations(c)}
        for name in taken:
            warn(
                f"{type(self).__name__} declares `{name}` itself, so the training does not get it. "
                "To give the training's setting another default, put it in the presets."
            )
        own = {name: getattr(self, name) for name in InContextSetUp.model_fields.keys() - taken}
        # An option that changes nothing must not make this another training.
        if self.model_options and not is_reference(self.model):
            from dfa_experiments._work.sequence_model import usual_options

            own["model_options"] = _unusual(self.model_options, usual_options(self.model))
        if own.get("task_options") and set(self.curriculum) <= {self.task}:
            own["task_options"] = _unusual(self.task_options, option_defaults(self.task) or {})
        return InContextTraining(settings=InContextSetUp(**own), seed=seed)


def _unusual(options: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in options.items() if not (k in usual and (usual[k] == v) is True)}
