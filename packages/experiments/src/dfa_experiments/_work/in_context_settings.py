"""The settings that every in-context study has, and the tasks that they describe."""

import inspect
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    PlainSerializer,
    model_validator,
)

from dfa_experiments._api.settings import Precision, Settings
from dfa_experiments._base.errors import ExperimentError, unknown, warn
from dfa_experiments._base.user_code import is_reference, load_object
from dfa_experiments._tasks import catalogue
from dfa_experiments._tasks.named_files import stored_options
from dfa_experiments._tasks.source import TaskSource
from dfa_experiments._tasks.trajectories import is_trajectories
from dfa_experiments._work.model_limits import check_model_size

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
}
_OTHER_RATE = 1e-3
_SAMPLES = ("train_samples", "validation_samples", "test_samples")
_FOR_TRAJECTORIES = ("automata", "absorbing", *_SAMPLES)


def unused_settings(settings: Mapping[str, Any]) -> tuple[str, ...]:
    """Those of a stored run that reach none of its tasks, because all are the user's own."""
    tasks = [settings.get("task", ""), *(settings.get("curriculum") or ())]
    return _FOR_TRAJECTORIES if all(":" in str(task) for task in tasks) else ()


def _check_model(name: str) -> str:
    if is_reference(name):
        if not callable(load_object(name)):
            raise ValueError("it must be a function or class that makes a model")
    elif name not in _RATES:
        from seq_models import MODEL_NAMES

        if name not in MODEL_NAMES:
            raise ValueError(f"{unknown('model', name, MODEL_NAMES)} Or give FILE.py:factory")
    return name


TaskName = Annotated[
    str, AfterValidator(catalogue.checked_name), PlainSerializer(catalogue.stored_name)
]
TaskOptions = Annotated[dict[str, JsonValue], PlainSerializer(stored_options)]
ModelName = Annotated[
    str,
    AfterValidator(_check_model),
    PlainSerializer(catalogue.stored_name),
]
Curriculum = Annotated[
    tuple[TaskName, ...], BeforeValidator(lambda tasks: () if tasks == ["none"] else tasks)
]


class InContextSetUp(Settings):
    model: ModelName = "transformer-52k"
    """A name from seq-models, or your own as FILE.py:factory or module:factory."""
    model_options: dict[str, JsonValue] = Field(default_factory=dict)
    """Passed to the model: model.layers=3, model.dropout=0.1, model.position=none."""
    task: TaskName = "5S5A"
    """Trajectories such as 5S5A or 3S3A+5S5A, regbench, a state-tracking task such as parity or S3,
    or your own as FILE.py:factory."""
    task_options: TaskOptions = Field(default_factory=dict)
    """Passed to the task. Trajectories take num_demos, demo_steps, query_steps, variation, hidden,
    noise, table_in_prompt, files, disjoint and fresh. State tracking takes source, length, growth,
    test_from and test_length."""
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
    """AdamW's rate. By default the built-in model's own, and 0.001 for yours."""
    schedule: Literal["constant", "cosine", "one-cycle"] = "constant"
    """How the rate changes over each stage's budget. lr is its peak."""
    warmup_steps: int = Field(0, ge=0)
    """The steps over which the rate first rises, in each stage."""
    weight_decay: float = Field(0.0, ge=0)
    """AdamW's decay."""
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
    stage_gap: float | None = Field(0.01, ge=0, le=1)
    """A curriculum's stage ends this near its task's ceiling on validation; none for never."""
    gap: float | None = Field(0.0005, ge=0, le=1)
    """The same for the last stage."""
    precision: Precision = "float32"
    """bf16 needs CUDA. auto takes it where the GPU has it, unless the folder's runs are float32."""

    @model_validator(mode="before")
    @classmethod
    def _default_rate(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if sum("lr" in inspect.get_annotations(base) for base in cls.__mro__) > 1:
            return fields  # A subclass has a default of its own.
        model = str(fields.get("model", cls.model_fields["model"].default))
        return {"lr": _RATES.get(model, _OTHER_RATE)} | fields

    @model_validator(mode="after")
    def _known_options(self) -> Self:
        if self.curriculum_options and not self.curriculum:
            raise ExperimentError("The curriculum.* settings need a curriculum=.")
        catalogue.check_task_options("task", self.task, self.task_options)
        for name in self.curriculum:
            catalogue.check_task_options("curriculum", name, self.curriculum_options)
        return self

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if not is_reference(self.model):
            check_model_size(self.model, self.model_options)
        for name, options in self._stages():
            catalogue.check_task_size(name, options, self._drawing())
        return self

    @classmethod
    def _fitted(cls, values: dict[str, object], given: Collection[str]) -> dict[str, object]:
        """What a preset says of trajectories is not meant for another task."""
        default = str(cls.model_fields["task"].default)
        task = str(values.get("task", default))
        kind = catalogue.built_in_options(task)
        same = kind is not None and kind is catalogue.built_in_options(default)
        if "task" not in given or same or is_trajectories(task.upper()):
            return values
        unused = {*_FOR_TRAJECTORIES} - ({*_SAMPLES} if kind else set())
        if "curriculum" not in given:
            for key in sorted(unused & {*given}):
                warn(f"{key} is a setting of trajectories, and does not reach the task {task}.")
        return {
            key: value
            for key, value in values.items()
            if key in given or key.partition(".")[0] not in ("task", "curriculum", *unused)
        }

    def _stages(self) -> list[tuple[str, catalogue.Options]]:
        """The name and the options of each task, in the order of training."""
        earlier: list[tuple[str, catalogue.Options]] = [
            (
                name,
                catalogue.inherited(name, self.task_options, self.task) | self.curriculum_options,
            )
            for name in self.curriculum
        ]
        return [*earlier, (self.task, self.task_options)]

    def _drawing(self) -> catalogue.Drawing:
        sizes = self.train_samples, self.validation_samples, self.test_samples
        return catalogue.Drawing(self.data_seed, self.automata, self.absorbing, sizes)

    def _sources(self) -> list[TaskSource]:
        return catalogue.sources(self._stages(), self._drawing())
