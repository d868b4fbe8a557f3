"""The settings that every in-context study has, and the tasks that they describe."""

import inspect
import math
from collections.abc import Collection
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    PlainSerializer,
    model_validator,
)

from dfa_experiments._api.settings import Precision, Settings
from dfa_experiments._api.task import Task
from dfa_experiments._base.contents import Use
from dfa_experiments._base.errors import ExperimentError, unknown, warn
from dfa_experiments._base.identity import identify, stored_options
from dfa_experiments._base.user_code import (
    fingerprint,
    is_reference,
    load_object,
    own_code,
    own_name,
    parameters_of,
    unusual,
    with_mixers,
)
from dfa_experiments._tasks import registry
from dfa_experiments._tasks.family import Drawing
from dfa_experiments._tasks.source import TaskSource
from dfa_experiments._tasks.trajectories import TrajectoryOptions, kept_apart, may_share_automata

_RATES = {
    "transformer-52k": 1e-3,
    "conv-attention": 3e-3,
    "lstm-68k": 5e-3,
    "lstm-531k": 2e-3,
    "rnn-68k": 1e-3,
    "gru": 5e-3,
    "mamba2": 3e-3,
    "deltanet": 3e-3,
    "deltaproduct": 3e-3,
    "decoder": 3e-3,
}
_OTHER_RATE = 1e-3


def _check_model(name: str) -> str:
    if is_reference(name):
        if not callable(load_object(name)):
            raise ValueError("it must be a function or class that makes a model")
    elif name not in _RATES:
        from seq_models import MODEL_NAMES

        if name not in MODEL_NAMES:
            raise ValueError(f"{unknown('model', name, MODEL_NAMES)} Or give FILE.py:factory")
    return name


TaskName = Annotated[str, AfterValidator(registry.checked_name), PlainSerializer(fingerprint)]
TaskOptions = Annotated[dict[str, JsonValue], PlainSerializer(stored_options)]
ModelName = Annotated[str, AfterValidator(_check_model), PlainSerializer(fingerprint)]
ModelOptions = Annotated[
    dict[str, JsonValue], PlainSerializer(lambda options: with_mixers(options, fingerprint))
]
Curriculum = Annotated[
    tuple[TaskName, ...], BeforeValidator(lambda tasks: () if tasks == ["none"] else tasks)
]


class InContextSetUp(Settings):
    _takes_recipes: ClassVar[bool] = False
    """Whether the presets are for any task, so that even their own brings its recipe."""

    model: ModelName = "transformer-52k"
    """A name from seq-models, or your own as FILE.py:factory or module:factory."""
    model_options: ModelOptions = Field(default_factory=dict)
    """Passed to the model: model.layers=3, model.dropout=0.1, model.position=none."""
    task: TaskName = "5S5A"
    """A built-in task, such as 5S5A, regbench, parity or S3, or your own as FILE.py:factory."""
    task_options: TaskOptions = Field(default_factory=dict)
    """Passed to the task: task.num_demos=2, task.noise=0.1, task.length=20."""
    curriculum: Curriculum = ()
    """The tasks to train on first: 3S3A, [2S2A,3S3A] or none."""
    curriculum_options: TaskOptions = Field(default_factory=dict)
    """Passed to those tasks, in place of the task.* setting of the same name."""
    automata: Literal["spanning", "uniform"] = "spanning"
    """How tables are drawn; the paper's are spanning."""
    absorbing: bool = False
    """Whether every automaton has exactly one absorbing state."""
    train_samples: int = Field(6000, ge=1)
    """Training samples of each built-in task."""
    validation_samples: int = Field(2000, ge=1)
    """Validation samples of each built-in task."""
    test_samples: int = Field(2000, ge=1)
    """Test samples of a built-in task."""
    data_seed: int = Field(0, ge=0)
    """Seeds the data, which all runs share. A run's seed decides its weights and data order."""
    lr: float = Field(_OTHER_RATE, gt=0)
    """AdamW's rate. auto tunes it; default is the built-in model's own, or 0.001 for yours."""
    schedule: Literal["constant", "cosine", "one-cycle"] = "constant"
    """How the rate changes over each stage's budget. lr is its peak."""
    warmup_steps: int = Field(0, ge=0)
    """The steps over which the rate first rises, in each stage."""
    weight_decay: float = Field(0.0, ge=0)
    """AdamW's decay."""
    decay_all: bool = False
    """Whether it also reaches the parameters of a recurrence's decay, as in Mamba-2."""
    clip_norm: float | None = Field(1.0, gt=0)
    """The gradient's largest norm, or none."""
    batch_size: int = Field(24, ge=1)
    """Samples in a step."""
    epochs: int = Field(15, ge=1)
    """The most epochs of each stage."""
    max_steps: int | None = Field(None, ge=1)
    """The most steps of each stage. Unless it is none, it replaces epochs."""
    validate_every: int | None = Field(None, ge=1)
    """The steps between validations and checkpoints; none for once an epoch."""
    snapshots: int = Field(0, ge=0)
    """How many models to keep from along the training, at steps that grow geometrically."""
    stage_gap: float | None = Field(0.01, ge=0, le=1)
    """A curriculum's stage ends this near its task's ceiling on validation; none for never."""
    gap: float | None = Field(0.0005, ge=0, le=1)
    """The same for the last stage."""
    precision: Precision = "float32"
    """bf16 needs CUDA. auto takes it where the GPU has it, unless the folder's runs are float32."""

    @classmethod
    def _declares(cls, name: str) -> bool:
        """Whether a subclass has a setting of that name of its own."""
        return sum(name in inspect.get_annotations(base) for base in cls.__mro__) > 1

    @model_validator(mode="before")
    @classmethod
    def _default_rate(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if cls._declares("lr"):
            return fields
        model = str(fields.get("model", cls.model_fields["model"].default))
        return {"lr": _RATES.get(model, _OTHER_RATE)} | fields

    @model_validator(mode="after")
    def _known_options(self) -> Self:
        if self.curriculum_options and not self.curriculum:
            raise ExperimentError("The curriculum.* settings need a curriculum=.")
        registry.check_task_options("task", self.task, self.task_options)
        for name in self.curriculum:
            registry.check_task_options("curriculum", name, self.curriculum_options)
        for name, options in self._stages():
            registry.check_size(name, options, self._drawing())
        with_mixers(self.model_options, load_object)
        return self

    @classmethod
    def _fitted(cls, values: dict[str, object], given: Collection[str]) -> dict[str, object]:
        """A task for which the preset was not written brings its recipe, and drops the preset's."""
        usual = {name: field.default for name, field in cls.model_fields.items()}
        task = registry.spelt(str((usual | values)["task"]))
        family = registry.family_of(task)
        foreign = "task" in given and not (family and family is registry.family_of(usual["task"]))
        if foreign and family is not TrajectoryOptions:
            unused = {*TrajectoryOptions.uses} - {*(family.uses if family else ())}
            for key in sorted(unused & {*given}) if "curriculum" not in given else ():
                warn(f"{key} does not reach the task {task}.")
            values = {
                key: value
                for key, value in values.items()
                if key in given or key.partition(".")[0] not in ("task", "curriculum", *unused)
            }
        if family and (foreign or cls._takes_recipes):
            values = family.recipe(task, str((usual | values)["model"])) | values
        return values

    def _within_budget(self) -> dict[str, object]:
        family, epochs = registry.family_of(self.task), self.epochs
        if self.max_steps is not None:
            epochs = math.ceil(self.max_steps / math.ceil(self.train_samples / self.batch_size))
        changes = family(**self.task_options).within(epochs) if family else {}
        return {f"task.{key}": value for key, value in changes.items()}

    def _usual(self, key: str) -> object:
        group, _, option = key.partition(".")
        if group == "model" and is_reference(self.model):
            return (parameters_of(load_object(self.model)) or {})[option]
        if group == "model":
            from dfa_experiments._work.sequence_model import usual_options

            return usual_options(self.model)[option]
        if group != "task":
            raise KeyError(key)
        own = (registry.option_defaults(self.task) or {})[option]
        for name in self.curriculum if option not in self.curriculum_options else ():
            theirs = registry.option_defaults(name)
            if theirs is None or (theirs.get(option, own) == own) is not True:
                raise KeyError(key)  # Once it is given, the curriculum takes it over.
        return own

    def _contents(self) -> dict[str, Use]:
        found = {}
        plain = all(registry.family_of(n) and "source" not in own for n, own in self._stages())
        for place, source in enumerate(() if plain else reversed(self._sources())):
            if use := source.content():
                found[
                    f"curriculum content {len(self.curriculum) + 1 - place}" if place else "task"
                ] = use
        if code := own_code(self.model, self.model_options):
            from dfa_experiments._work import sequence_model

            options = self.model_options
            if is_reference(self.model):
                options = unusual(options, parameters_of(load_object(self.model)))
            sizes = self._sizes()
            what = identify([own_name(self.model), with_mixers(options, own_name), sizes])
            content = partial(sequence_model.content, self.model, self.model_options, sizes)
            found["model"] = Use(" ".join(code), what, content)
        return found

    def _stages(self) -> list[tuple[str, registry.Options]]:
        """The name and the options of each task, in the order of training."""
        earlier: list[tuple[str, registry.Options]] = [
            (name, registry.inherited(name, self.task_options, self.task) | self.curriculum_options)
            for name in self.curriculum
        ]
        return [*earlier, (self.task, self.task_options)]

    def _drawing(self) -> Drawing:
        sizes = self.train_samples, self.validation_samples, self.test_samples
        return Drawing(self.data_seed, sizes, self.automata, self.absorbing)

    def _sources(self) -> list[TaskSource]:
        return registry.sources(self._stages(), self._drawing())

    def _sizes(self) -> tuple[int, int]:
        """The numbers of tokens and of classes that serve every stage."""
        tokens, classes = zip(*(source.sizes() for source in self._sources()), strict=True)
        return max(tokens), max(classes)

    def _tasks(self) -> list[Task]:
        """Those of the stages. None trains on an automaton that the last one holds out."""
        *earlier, last = (source.make() for source in self._sources())
        stages, renaming = self._stages(), self.task_options.get("disjoint") == "renaming"
        return [
            kept_apart(task, last, renaming) if may_share_automata(stage, stages[-1]) else task
            for task, stage in zip(earlier, stages, strict=False)
        ] + [last]
