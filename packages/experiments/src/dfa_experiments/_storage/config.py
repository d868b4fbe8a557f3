"""`config.json`: what a run folder was asked for, and on which software and hardware."""

import functools
import os
import platform
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from dfa_experiments._api.views import View
from dfa_experiments._base.records import StoredFile

_PACKAGES = (
    *("dfa-experiments", "dfa-core", "icl-data", "seq-models", "lstar-extract"),
    *("torch", "numpy", "numba", "transformers", "triton"),
)


class RunEntry(BaseModel):
    id: str
    seed: int
    preset: str
    settings: dict[str, Any]
    source: str | None = None
    """The fingerprint of a user's study."""
    release: str | None = None
    """The one whose defaults it has."""
    given: list[str] = Field(default_factory=list)
    """The settings that it has from a command, and not by default."""
    tuned: bool = False
    """Whether its rate is one of those of `lr=auto`."""


class Command(BaseModel):
    line: str
    preset: str
    overrides: list[str]
    study_file: str | None = None
    """The text of the TOML file, if one was run."""
    device: str
    versions: dict[str, str]
    hardware: dict[str, str]


class Config(StoredFile):
    """`config.json`: every run that the folder holds or awaits, and the commands that asked."""

    study: str
    summary: str
    commands: list[Command]
    views: list[View]
    runs: list[RunEntry]
    names: dict[str, str] = Field(default_factory=dict)
    """What the report shows in place of a setting's value."""
    subject: tuple[str, ...] = ()
    """As in `Study`."""
    aliases: dict[str, str] = Field(default_factory=dict)
    """For today's hashes of users' code, those under which the folder first knew it."""
    contents: dict[str, str] = Field(default_factory=dict)
    """By use, the data, helpers and files that the plain names in `runs` stand for."""


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


@functools.cache
def release() -> str:
    return versions().get("dfa-experiments", "unknown")


def cores() -> int:
    """The cores that this process may use, which a scheduler or a container may have limited."""
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        count = min(count, max(1, quota // period))
    return count


def hardware(device: str = "cpu") -> dict[str, str]:
    found = {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "cores": str(cores()),
    }
    if device.startswith("cuda"):
        import torch

        found["gpu"] = torch.cuda.get_device_name(device)
    return found


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
