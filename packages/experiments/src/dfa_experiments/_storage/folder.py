"""The run folder: where things lie in it, who may write to it, and what it remembers."""

import itertools
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from dfa_experiments._base.errors import DamagedFile, ExperimentError, warn
from dfa_experiments._base.records import Result
from dfa_experiments._storage import cache
from dfa_experiments._storage.checksums import RECORD, changed_file, damage_to_model, of_exhibits
from dfa_experiments._storage.config import Config
from dfa_experiments._storage.migrations import kept_apart, translated

_LOCK = ".lock"
_CONFIG_COPY = ".config.json"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.earlier = path / "earlier"
        self.tensorboard = path / "tensorboard"
        self.models = path / "runs" / "models"
        self.slurm = path / "runs" / "slurm"
        self.status = path / "runs" / "status"
        self.timing = path / "runs" / "timing.json"

    def run(self, run_id: str) -> Path:
        return self.path / "runs" / run_id

    def earlier_folders(self) -> list["Folder"]:
        """Those that hold the results which `--remeasure` replaced."""
        return [Folder(path.parent) for path in sorted(self.earlier.glob("[0-9]*/config.json"))]

    def config(self) -> Config | None:
        path = self.path / "config.json"
        try:
            return translated(Config.read(path)) if path.is_file() else None
        except DamagedFile:
            if not (self.path / _CONFIG_COPY).is_file():
                raise
        config = Config.read(self.path / _CONFIG_COPY)
        warn(f"{path} is damaged. Its copy, {_CONFIG_COPY}, is read in its place.")
        return translated(config)

    def config_of(self, study: str) -> Config | None:
        """The folder's config, or None for a new folder. Refuses anybody else's folder."""
        if self.path.exists() and not self.path.is_dir():
            raise ExperimentError(f"{self.path} is a file. Give --out a folder.")
        config = self.config()
        if config is not None and config.study != study:
            raise ExperimentError(
                f"{self.path} holds the study {config.study!r}, not {study!r}. "
                "Choose another folder with --out."
            )
        taken = [n for n in ("results.csv", "report.html", "figures") if (self.path / n).exists()]
        if config is None and taken:
            raise ExperimentError(
                f"{self.path} is not a run folder, and its {taken[0]} would be overwritten. "
                "Choose another folder with --out."
            )
        return config

    def write_config(self, config: Config) -> None:
        """Twice, because nothing else says which runs the folder holds."""
        for name in ("config.json", _CONFIG_COPY):
            config.write(self.path / name)

    def has_result(self, run_id: str) -> bool:
        return self._result_file(run_id).is_file()

    def result(self, run_id: str) -> Result | None:
        return Result.read(self._result_file(run_id)) if self.has_result(run_id) else None

    def results(self, config: Config) -> tuple[Config, dict[str, Result]]:
        """By their runs' ids, with the config by which to report them."""
        return kept_apart(
            config, {r.id: found for r in config.runs if (found := self.result(r.id))}
        )

    def is_finished(self, run_id: str) -> bool:
        try:
            result = self.result(run_id)
        except DamagedFile:
            return False
        if result is None or result.error is not None:
            return False
        return not changed_file(self.run(run_id), result.files)

    def write_result(self, run_id: str, result: Result) -> None:
        result.files = of_exhibits(self.run(run_id), result)
        result.write(self._result_file(run_id))

    def forget_failure(self, run_id: str) -> None:
        if not self.is_finished(run_id):
            self._result_file(run_id).unlink(missing_ok=True)

    def set_aside(self, run_ids: Collection[str]) -> "Folder | None":
        """Moves the finished ones to a run folder under `earlier/`. The caller holds the lock.

        The config goes first and each run moves by one rename, so a kill loses nothing.
        """
        config = self.config()
        stored = config.runs if config else []
        runs = [run for run in stored if run.id in run_ids and self.is_finished(run.id)]
        if config is None or not runs:
            return None
        earlier = Folder(_unused(self.earlier, ""))
        earlier.write_config(config.model_copy(update={"runs": runs}))
        for run in runs:
            earlier.run(run.id).parent.mkdir(exist_ok=True)
            self.run(run.id).rename(earlier.run(run.id))
        return earlier

    def set_aside_damaged(self, models: Mapping[str, str], device: str) -> None:
        """Results, and the models of these keys and contents. The caller holds the lock."""
        for own in (self, *self.earlier_folders()):
            for path in sorted(own.path.glob("runs/*/result.json")):
                try:
                    self._move_damaged(
                        path.parent, changed_file(path.parent, Result.read(path).files)
                    )
                except DamagedFile:
                    self._move_damaged(path.parent, path)
        for key, content in models.items():
            self._move_damaged(self.models / key, damage_to_model(self.models / key))
            missing = not (self.models / key / RECORD).is_file()
            if missing and (file := cache.set_aside_if_damaged(content, device)):
                warn(f"{file} is damaged. It is set aside, and the model is trained again.")

    def _move_damaged(self, place: Path, file: Path | None) -> None:
        if file is not None:
            target = _unused(self.path / "damaged", f"{place.name}-")
            target.parent.mkdir(exist_ok=True)
            place.rename(target)
            warn(f"{file} is damaged. Its folder is now {target}, and is made again if needed.")

    def clear_leftovers(self) -> None:
        """Removes what killed processes left half written. The caller holds the lock."""
        shutil.rmtree(self.status, ignore_errors=True)
        pattern = f".*.{'[0-9a-f]' * 12}.tmp"
        for place in (pattern, f"figures/{pattern}", f"tables/{pattern}", f"runs/**/{pattern}"):
            for path in self.path.glob(place):
                if path.is_file():
                    path.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the folder for this process. The system lets go however the process ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise ExperimentError(
                f"Another `experiments run` is working in {self.path}. "
                "Wait for it, stop it, or choose another folder with --out. If none is, the file "
                f"system has kept the lock of one that was killed: delete {self.path / _LOCK}."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def _result_file(self, run_id: str) -> Path:
        return self.run(run_id) / "result.json"


def _unused(parent: Path, prefix: str) -> Path:
    places = (parent / f"{prefix}{number}" for number in itertools.count(1))
    return next(place for place in places if not place.exists())
