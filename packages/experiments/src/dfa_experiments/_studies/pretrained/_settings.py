"""The settings of a study in which a pretrained model answers a built-in task's test prompts."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, PlainSerializer, model_validator

from dfa_experiments._api.settings import Precision, Settings
from dfa_experiments._api.task import Task
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import identify, stored_options
from dfa_experiments._base.user_code import check_options
from dfa_experiments._studies.pretrained._prompts import FORMATS, PromptFormat, Prompts, tokenized
from dfa_experiments._tasks.registry import options_as
from dfa_experiments._tasks.trajectories import is_trajectories
from dfa_experiments._work.in_context import InContextSettings
from dfa_experiments._work.settings import TaskName, TaskOptions
from lstar_extract import CausalCheckpoint, ExtractionError

_PREFIX = "hf:"


def _checked(model: str) -> str:
    if not model.startswith(_PREFIX) or model == _PREFIX:
        raise ValueError("a model is written hf:NAME or hf:FOLDER, as in hf:distilbert/distilgpt2")
    return model


def _stored(model: str) -> str:
    """A folder is known by its name and its files."""
    folder = Path(model.removeprefix(_PREFIX))
    if not folder.is_dir():
        return model
    patterns = [f"{glob.escape(str(folder))}/*.{suffix}" for suffix in ("json", "safetensors")]
    files = [name for name in stored_options({"files": patterns})["files"] if "*" not in name]
    return f"{_PREFIX}{folder.resolve().name}@{identify(files)}"


ModelName = Annotated[str, AfterValidator(_checked), PlainSerializer(_stored)]


class PretrainedSettings(Settings):
    model: ModelName = "hf:distilbert/distilgpt2"
    """A causal language model of the Hugging Face hub as hf:NAME, or hf:FOLDER."""
    task: TaskName = "3S3A"
    """Trajectories such as 5S5A or 3S3A+5S5A, or regbench."""
    task_options: TaskOptions = Field(default_factory=dict)
    """Passed to the task, as in icl-compare."""
    prompts: int = Field(40, ge=2)
    """How many of the task's test prompts to answer."""
    data_seed: int = Field(0, ge=0)
    """Seeds the data."""
    format: Literal["letters", "digits", "arrows"] = "letters"
    """How a walk is written: "A 1 C", "0 b 2" or "A -1-> C"."""
    format_options: dict[str, JsonValue] = Field(default_factory=dict)
    """Changes the format: instruction, symbols, actions, symbol, action, separator and query."""
    start_token: bool = False
    """Whether a prompt begins with the start token even where the tokenizer adds none."""
    precision: Precision = "float32"
    """The type of the model's weights: float32, bf16 or auto."""

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if not is_trajectories(self.task) and self.task != "regbench":
            raise ExperimentError(
                "A pretrained model takes trajectories, such as 3S3A, or regbench."
            )
        self._drawn()
        self._format()
        return self

    @property
    def name(self) -> str:
        return self.model.removeprefix(_PREFIX)

    def tested(self) -> Task:
        """The first test prompts that icl-compare has with its usual numbers of samples."""
        task = self._drawn()._sources()[-1].make()
        test: Any = task.tests[""]
        return replace(task, tests={"": test.subset(slice(self.prompts))}, data=None)

    def checkpoint(self) -> CausalCheckpoint:
        with self.explaining():
            return CausalCheckpoint(self.name)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except ExtractionError as error:
            raise ExperimentError(f"{self.model} cannot be used. {error}") from error

    def tokens(self, task: Task, checkpoint: CausalCheckpoint) -> Prompts:
        tokenizer, form = checkpoint.tokenizer, self._format()
        test: Any = task.tests[""]
        pieces = form.pieces(test.token_names, task.num_classes)
        head, start = checkpoint.encode(form.instruction), tokenizer.bos_token_id
        if self.start_token and start is not None and head[:1] != [start]:
            head = [start, *head]
        prompts = tokenized(tokenizer, head, form.instruction, pieces, task.num_classes, test)
        longest, limit = max(map(len, prompts.rows)), checkpoint.max_tokens
        if limit and longest > limit:
            raise ExperimentError(
                f"A prompt has {longest:,} tokens, and the model reads at most {limit:,}. Choose a "
                "smaller task or a shorter format."
            )
        return prompts

    def _check(self) -> None:
        self.tokens(self.tested(), self.checkpoint())

    def _drawn(self) -> InContextSettings:
        usual = InContextSettings.model_fields["test_samples"].default
        sizes = {"test_samples": max(self.prompts, usual)}
        if self.task == "regbench":  # Its test prompts do not depend on the sizes.
            sizes = {"train_samples": 1, "validation_samples": 1, "test_samples": self.prompts}
        task = {"task": self.task, "task_options": self.task_options, "data_seed": self.data_seed}
        return InContextSettings.model_validate(task | sizes)

    def _format(self) -> PromptFormat:
        check_options("format", self.format_options, PromptFormat.model_fields, ())
        return options_as(PromptFormat, "format", FORMATS[self.format] | self.format_options)
