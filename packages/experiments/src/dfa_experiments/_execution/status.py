"""How far each group has come. It goes through small files, which also reach across a cluster."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dfa_experiments._storage.folder import Folder

_SECONDS_BETWEEN_WRITES = 0.25


class Lane(NamedTuple):
    """Several workers can be at work on one group."""

    group: int
    worker: str


class Status(NamedTuple):
    label: str
    done: int
    total: int
    loss: float | None = None


class StatusWriter:
    """A progress callback. Status is a courtesy, so its errors are dropped."""

    def __init__(self, folder: Folder, group: int, worker: int) -> None:
        self._path = folder.status / f"{group}-{worker}.json"
        self._label = ""
        self._written = 0.0

    def __call__(self, label: str, done: int, total: int, loss: float | None = None) -> None:
        now = time.monotonic()
        if label == self._label and now - self._written < _SECONDS_BETWEEN_WRITES:
            return
        self._label, self._written = label, now
        with suppress(OSError):
            self._path.write_text(json.dumps([str(label), int(done), int(total), loss]))

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def read_statuses(folder: Folder) -> dict[Lane, Status | None]:
    """None for a file caught in the middle of a write."""
    found = {path.stem.partition("-"): _read(path) for path in folder.status.glob("[0-9]*.json")}
    return {Lane(int(group), worker): status for (group, _, worker), status in found.items()}


def _read(path: Path) -> Status | None:
    try:
        return Status(*json.loads(path.read_text()))
    except (OSError, ValueError):
        return None
