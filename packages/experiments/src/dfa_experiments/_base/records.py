"""The JSON files of a run folder, format 1."""

import hashlib
import json
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from dfa_core import atomic_write
from dfa_experiments._base.errors import DamagedFile, ExperimentError

FORMAT_VERSION = 1

Definition = Literal["with-asked", "unasked", "guarded"]
"""Which test words a fidelity counts."""


class StoredFile(BaseModel):
    _repair: ClassVar[str] = "Restore it or move it away."

    format_version: int = FORMAT_VERSION

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        fields = from_json(self.model_dump_json())
        # Not json.dumps, which indents in Python: a GPU may be waiting for a training's curves.
        text = to_json(fields | {"checksum": _checksum(fields)}, indent=1)
        with atomic_write(path) as file:
            file.write(text + b"\n")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
            version = fields.get("format_version") if isinstance(fields, dict) else None
            problem = "it has no format version"
            if version == FORMAT_VERSION:
                if fields.pop("checksum", None) in (None, _checksum(fields)):
                    return cls.model_validate(fields)
                problem = "it does not match its checksum"
        except ValidationError as error:
            first = error.errors()[0]
            version, problem = None, f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except ValueError as error:
            version, problem = None, str(error)
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise ExperimentError(
                f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade dfa-experiments."
            )
        raise DamagedFile(
            f"{path} is damaged or was not written by this program ({problem}). {cls._repair}"
        )


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


class Metric(BaseModel):
    value: float | None
    """None where the measurement was not finite."""
    interval: tuple[float, float] | None = None
    paper: float | None = None
    percent: bool = False
    yes_no: bool = False
    samples: str | None = None
    """Its value for each test row, as `intervals.packed` writes them."""
    weights: str | None = None


class Curve(BaseModel):
    x: list[float]
    y: list[float | None]
    percent: bool = False
    trained: tuple[float, float] | None = None
    """The range of x that training covered."""


class Prompt(BaseModel):
    """One input of a model. `targets` and `mistakes` are by the index of a token."""

    title: str
    note: str = ""
    tokens: list[str]
    targets: dict[int, str]
    mistakes: dict[int, str] = {}


class Exhibit(BaseModel):
    """Something to look at. `content` is the text, or the name of a file in the run's folder."""

    kind: Literal["text", "automaton", "matrix", "extraction", "html"]
    """An "html" one is an extraction that is rendered already."""
    title: str
    content: str = ""
    marked: list[tuple[int, str]] = []
    axes: tuple[str, str] = ("", "")
    ticks: tuple[list[str], list[str]] = ([], [])


class Result(StoredFile):
    """`runs/ID/result.json`. It is written last, so a run without one is unfinished."""

    _repair: ClassVar[str] = "Run the study again, which sets it aside and makes it anew."

    error: str | None = None
    traceback: str | None = None
    metrics: dict[str, Metric] = {}
    curves: dict[str, Curve] = {}
    exhibits: list[Exhibit] = []
    prompts: list[Prompt] = []
    models: list[str] = []
    fidelity_definition: Definition | None = None
    """None where nothing was extracted."""
    hardware: dict[str, str] = {}
    files: dict[str, str] = {}
    """The checksums of the exhibits' files."""
    training: dict[str, Metric] = {}
    """What `Work.figures` says of the run's first model."""


class WorkRecord(StoredFile):
    """`runs/models/KEY/work.json`. It is written last, so a model without one is unfinished."""

    work: dict[str, Any]
    content: str | None = None
    """The hash of its settings, its data and its code."""
    failure: str | None = None
    files: dict[str, str] = {}
    """The checksums of the model's files."""


class TrainingLog(StoredFile):
    """`runs/models/KEY/training.json`: the curves of each stage, or a classifier's epochs."""

    stages: list[dict[str, Any]]
    backend: dict[str, str] = {}


class Timing(StoredFile):
    """`runs/timing.json`: where the time went in the last command that trained on this machine."""

    seconds: float
    phases: dict[str, float]
    """The seconds of a job, as a mean over the jobs. They add up to `seconds`."""
    measuring_beside: float
    """The seconds of the processes that only measure, summed."""

    def describe(self) -> str:
        ranked = sorted(self.phases.items(), key=lambda item: -item[1])
        shares = ", ".join(f"{phase} {spent / self.seconds:.0%}" for phase, spent in ranked)
        return f"The work took {timedelta(seconds=round(self.seconds))}: {shares}."


class SlurmRecord(StoredFile):
    """`runs/slurm/jobs.json`: the name of the job array last submitted for the folder."""

    job_name: str
