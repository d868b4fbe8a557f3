"""The settings that every in-context study has, and the data that they describe."""

import functools
import inspect
import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    PlainSerializer,
    model_validator,
)

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.errors import unknown
from dfa_experiments._base.user_code import fingerprint, is_reference, load_object
from icl_data import TrajectorySplits, TrajectoryTask, Vocabulary, make_trajectories

_RATES = {
    "transformer-52k": 1e-3,
    "conv-attention": 3e-3,
    "lstm-68k": 5e-3,
    "lstm-531k": 2e-3,
    "rnn-68k": 1e-3,
}
_OTHER_RATE = 1e-3
_TASK = re.compile(r"([1-9]\d?)S([1-9]\d?)A")


def _check_task(name: str) -> str:
    if not _TASK.fullmatch(name.upper()):
        raise ValueError("a task is written like 5S5A, for 5 states and 5 actions (1 to 99 each)")
    return name.upper()


def _check_model(name: str) -> str:
    if is_reference(name):
        if not callable(load_object(name)):
            raise ValueError("it must be a function or class that makes a model")
    elif name not in _RATES:
        from seq_models import MODEL_NAMES

        if name not in MODEL_NAMES:
            raise ValueError(f"{unknown('model', name, MODEL_NAMES)} Or give FILE.py:factory")
    return name


TaskName = Annotated[str, AfterValidator(_check_task)]
ModelName = Annotated[
    str,
    AfterValidator(_check_model),
    PlainSerializer(lambda name: fingerprint(name) if is_reference(name) else name),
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
    """States and actions. A demonstration has 3.6 steps a transition (3S3A: the paper's 30)."""
    curriculum: Curriculum = ()
    """The tasks to train on first: 3S3A, [2S2A,3S3A] or none."""
    automata: Literal["spanning", "uniform"] = "spanning"
    """How tables are drawn; the paper's are spanning."""
    absorbing: bool = False
    """Whether every automaton has exactly one absorbing state."""
    train_samples: int = Field(6000, ge=1)
    """Training samples of each task."""
    validation_samples: int = Field(2000, ge=1)
    """Validation samples of each task."""
    test_samples: int = Field(2000, ge=1)
    """Test samples."""
    data_seed: int = Field(0, ge=0)
    """Seeds the data, which all runs share. A run's seed decides its weights and data order."""
    lr: float = Field(_OTHER_RATE, gt=0)
    """AdamW's rate. By default the built-in model's own, and 0.001 for yours."""
    weight_decay: float = Field(0.0, ge=0)
    """AdamW's decay."""
    clip_norm: float | None = Field(1.0, gt=0)
    """The gradient's largest norm, or none."""
    batch_size: int = Field(24, ge=1)
    """Samples in a step."""
    epochs: int = Field(15, ge=1)
    """The most epochs of each stage."""
    stage_gap: float | None = Field(0.01, ge=0, le=1)
    """A curriculum's stage ends this near the solver's validation accuracy; none for never."""
    gap: float | None = Field(0.0005, ge=0, le=1)
    """The same for the last stage."""
    precision: Literal["float32", "bf16"] = "float32"
    """bf16 needs CUDA."""

    @model_validator(mode="before")
    @classmethod
    def _default_rate(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if sum("lr" in inspect.get_annotations(base) for base in cls.__mro__) > 1:
            return fields  # A subclass has a default of its own.
        model = str(fields.get("model", cls.model_fields["model"].default))
        return {"lr": _RATES.get(model, _OTHER_RATE)} | fields


def vocabulary_of(settings: InContextSetUp) -> Vocabulary:
    tasks = (task_of(name, settings.automata) for name in (*settings.curriculum, settings.task))
    return Vocabulary.covering(*tasks, "5S5A")


def data_of(
    settings: InContextSetUp, task: str, *, absorbing: bool | None = None
) -> TrajectorySplits:
    drawn = task_of(task, settings.automata)
    drawn = replace(drawn, absorbing=settings.absorbing if absorbing is None else absorbing)
    sizes = settings.train_samples, settings.validation_samples, settings.test_samples
    return _draw(drawn, sizes, vocabulary_of(settings), settings.data_seed)


def task_of(name: str, kind: Literal["spanning", "uniform"]) -> TrajectoryTask:
    """Any other size gets as many demonstration steps for each transition as 5S5A has.

    The paper's 99.5% rule cannot size them: with few actions, no length reaches it.
    """
    if name == "3S3A":
        return TrajectoryTask.preset(name, kind=kind)
    paper = TrajectoryTask.preset("5S5A", kind=kind)
    states, actions = map(int, re.findall(r"\d+", name))
    steps = round(paper.demo_steps * states * actions / (paper.num_states * paper.num_actions))
    return replace(paper, num_states=states, num_actions=actions, demo_steps=steps)


@functools.lru_cache(maxsize=2)
def _draw(
    task: TrajectoryTask, sizes: tuple[int, int, int], vocabulary: Vocabulary, seed: int
) -> TrajectorySplits:
    return make_trajectories(task, sizes=sizes, vocabulary=vocabulary, seed=seed)
