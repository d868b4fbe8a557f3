"""The `slurm.*` settings, and the options and environment that `sbatch` gets from them."""

import os
import re
import shlex
from typing import Any

from pydantic import Field, field_validator

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._planning.overrides import Sweeps
from dfa_experiments._planning.resolve import resolve

_OURS = ("job-name", "array", "output", "error", "open-mode", "signal", "wait", "no-requeue")
# sbatch's variables beat a script's options, so those for what is set here are left out.
_VARIABLES = {
    "array": ["ARRAY_INX"],
    "time": ["TIMELIMIT"],
    "mem": ["MEM_PER_NODE", "MEM_PER_CPU", "MEM_PER_GPU"],
    "gpus-per-node": ["GPUS_PER_NODE", "GPUS", "GPUS_PER_TASK"],
}


class SlurmSettings(Settings):
    partition: str | None = None
    """The partition; the cluster's default if none."""
    gpus: int = Field(0, ge=0)
    """GPUs for each job."""
    gpu_type: str | None = None
    """Their type, such as a100."""
    cpus: int = Field(1, ge=1)
    """Cores for each job."""
    time: int = Field(240, ge=5)
    """Time limit in minutes. A job that reaches it is requeued and resumes."""
    memory: int | None = Field(None, ge=1)
    """Memory for each job in GB; the cluster's default if none."""
    account: str | None = None
    """The account to charge."""
    qos: str | None = None
    """The quality of service."""
    constraint: str | None = None
    """The features that a node must have."""
    wckey: str | None = None
    """The workload characterisation key; none is sent by default."""
    options: str = ""
    """Any other options of sbatch, such as '--exclude=node7 --exclusive'."""

    @field_validator("options")
    @classmethod
    def _long_options(cls, text: str) -> str:
        for option in shlex.split(text):
            if not (match := re.fullmatch(r"--([a-z][a-z-]*)(=.+)?", option)):
                raise ValueError(f"write {option!r} as --name=value or --name")
            if match[1] in _OURS:
                raise ValueError(f"--{match[1]} is the runner's own to set")
        return text

    def sbatch_options(self) -> dict[str, Any]:
        """By their long names. True stands for an option that takes no value."""
        kind = f"{self.gpu_type}:" if self.gpu_type else ""
        named = self.model_dump(include={"partition", "account", "qos", "constraint", "wckey"})
        named["mem"] = self.memory and f"{self.memory}G"
        named["gpus-per-node"] = self.gpus and f"{kind}{self.gpus}"
        pairs = (option[2:].partition("=") for option in shlex.split(self.options))
        return {k: v for k, v in named.items() if v} | {k: v or True for k, _, v in pairs}

    def inherited_variables(self) -> dict[str, str]:
        """The way to Slurm and the site's defaults, but nothing of an enclosing job."""
        taken = [*_OURS, *self.sbatch_options(), *({"time"} & self.model_fields_set)]
        dropped = {
            f"SBATCH_{suffix}"
            for name in taken
            for suffix in _VARIABLES.get(name, [name.upper().replace("-", "_")])
        }
        return {
            key: value
            for key, value in os.environ.items()
            if key.startswith(("SLURM_CONF", "SLURM_JWT", "SBATCH_")) and key not in dropped
        }


def slurm_settings(sweeps: Sweeps) -> SlurmSettings:
    for key, values in sweeps.items():
        if len(values) > 1:
            raise ExperimentError(
                f"slurm.{key} cannot be swept. Put a value with commas in quotes."
            )
    given = {key: values[0] for key, values in sweeps.items()}
    settings = resolve(SlurmSettings, given, "slurm.")
    if settings.gpu_type and not settings.gpus:
        raise ExperimentError("slurm.gpu_type needs a number of GPUs: add slurm.gpus=1.")
    return settings
