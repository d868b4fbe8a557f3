"""What a worker does with a group: train the models that are missing, then measure each run."""

import traceback
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

from dfa_experiments._api.run import Run
from dfa_experiments._api.settings import Settings
from dfa_experiments._api.study import Study
from dfa_experiments._api.work import Monitor, Work
from dfa_experiments._base.errors import ExperimentError, is_disk_failure
from dfa_experiments._base.records import Result, WorkRecord
from dfa_experiments._base.user_code import known_as
from dfa_experiments._execution.status import StatusWriter
from dfa_experiments._planning.groups import Group
from dfa_experiments._planning.plan import PlannedRun, make_entry
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._planning.studies import find_study
from dfa_experiments._storage import cache
from dfa_experiments._storage.checksums import RECORD, of_model
from dfa_experiments._storage.fidelity_definition import definition_in_use
from dfa_experiments._storage.folder import Folder
from dfa_experiments._storage.provenance import hardware


def do_group(group: Group, folder: Folder, device: str, progress: StatusWriter) -> None:
    """A run's error is stored as its result. A disk's is raised."""
    with known_as(group.aliases):
        _do_group(group, folder, device, progress)


def _do_group(group: Group, folder: Folder, device: str, progress: StatusWriter) -> None:
    study = find_study(group.study)
    todo = []
    for run in group.runs:
        if not folder.is_finished(run.entry.id):
            settings = _settings(group, study, run)
            todo.append((run, settings, list(study.needs(settings, run.entry.seed))))
    monitor = Monitor(progress, folder.tensorboard if group.tensorboard else None)
    failures = _train((work for *_, works in todo for work in works), folder, device, monitor)

    for done, (run, settings, works) in enumerate(todo):
        progress("measuring", done, len(todo))
        result = next((failures[work.key] for work in works if work.key in failures), None)
        if result is None:
            place = folder.run(run.entry.id)
            place.mkdir(parents=True, exist_ok=True)
            models = {work.key: folder.models / work.key for work in works}
            handle = Run(run.entry.seed, device, place, models, progress)
            result = _measure(study, settings, handle, folder)
        result.hardware = hardware(device)
        result.fidelity_definition = definition_in_use()
        folder.write_result(run.entry.id, result)


def failure_of(error: Exception, folder: Folder) -> Result:
    if is_disk_failure(error, folder.path):
        raise error
    return Result(
        error=f"{type(error).__name__}: {error}",
        traceback="".join(traceback.format_exception(error)),
    )


def _settings(group: Group, study: Study[Any], run: PlannedRun) -> Any:
    settings = resolve(study.settings, run.values)
    now = make_entry(group.study, settings, run.entry.seed, run.entry.preset)
    if (now.source, now.settings) != (run.entry.source, run.entry.settings):
        raise ExperimentError(
            "A file of the task, model or study was edited after the command started. Run it again."
        )
    return settings


def _measure(study: Study[Any], settings: Settings, run: Run, folder: Folder) -> Result:
    try:
        study.measure(settings, run)
    except Exception as error:
        return failure_of(error, folder)
    return run._result


def _train(
    works: Iterable[Work[Any]], folder: Folder, device: str, monitor: Monitor
) -> dict[str, Result]:
    """Returns the failures by key."""
    distinct = {work.key: work for work in works}
    missing = defaultdict[Hashable, list[Work[Any]]](list)
    for key, work in distinct.items():
        place = folder.models / key
        if (place / RECORD).is_file():
            continue
        if cache.fetch(key, device, place):
            monitor.training(f"{work.describe()}: taken from the cache", 1, 1, None)
        else:
            missing[work.shape()].append(work)

    failures: dict[str, Result] = {}
    for together in missing.values():
        failures |= _perform(together, folder, device, monitor)
    for key in distinct.keys() - failures.keys():
        if reason := WorkRecord.read(folder.models / key / RECORD).failure:
            failures[key] = Result(error=f"Training failed: {reason}", models=[key])
    return failures


def _perform(
    works: list[Work[Any]], folder: Folder, device: str, monitor: Monitor
) -> dict[str, Result]:
    """Returns the errors raised. They are not stored with the model, so they are tried again."""
    pieces = [(work, folder.models / work.key) for work in works]
    for _, place in pieces:
        place.mkdir(parents=True, exist_ok=True)
    try:
        reasons = type(works[0]).perform(pieces, device, monitor)
    except Exception as error:
        failure = failure_of(error, folder)
        if len(works) == 1:
            return {works[0].key: failure}
        alone = (_perform([work], folder, device, monitor) for work in works)
        return {key: result for errors in alone for key, result in errors.items()}
    for (work, place), reason in zip(pieces, reasons, strict=True):
        WorkRecord(work=work.stored(), failure=reason, files=of_model(place)).write(place / RECORD)
        if reason is None:
            cache.publish(work.key, device, place)
    return {}
