"""The time and memory of a launch's trainings, from a few timed steps of each shape."""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dfa_experiments._api.work import Estimate, Work
from dfa_experiments._base.contents import known_as
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._execution.launch import Launch
from dfa_experiments._execution.local import Slots, keep_busy, share_machine
from dfa_experiments._planning.groups import Group
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._storage import cache
from dfa_experiments._storage.checksums import RECORD


def estimates(launch: Launch) -> Iterator[tuple[int, Estimate | None]]:
    """For each group, the models that it must still train, and what that takes if it is known."""
    slots = _slots_here(launch)
    timed: dict[Hashable, Estimate | None] = {}
    for group in launch.groups:
        parts = []
        with known_as(group.known):
            missing = _untrained(launch, group)
            for works in missing.values():
                alike = tuple(work.variant() for work in works)
                if alike not in timed:
                    timed[alike] = _time(works, slots)
                parts.append(timed[alike])
        known = [part for part in parts if part is not None]
        whole = Estimate(
            sum(part.seconds for part in known), max((p.peak_bytes for p in known), default=0)
        )
        yield sum(map(len, missing.values())), whole if len(known) == len(parts) else None


def span(seconds: Sequence[float], jobs: int) -> float:
    """Until the last group ends, if each job takes the next group as soon as it is free."""
    ends = [0.0] * jobs
    for taken in seconds:
        heapq.heapreplace(ends, ends[0] + taken)
    return max(ends)


def _slots_here(launch: Launch) -> Slots:
    if isinstance(array := launch.executor, Slots):
        return array
    try:
        slots = share_machine(array.device, None)
    except ExperimentError:
        raise ExperimentError(
            "--estimate times steps on this machine, which has no such GPU. Run it on a node "
            "that has one, as with `srun --gpus=1`."
        ) from None
    return keep_busy(slots, array.sharing, launch.groups, array.settings.cpus)


def _untrained(launch: Launch, group: Group) -> dict[Hashable, list[Work[Any]]]:
    study, by_shape = launch.plan.study, defaultdict[Hashable, list[Work[Any]]](list)
    needs = (study.needs(resolve(study.settings, run.values), run.entry.seed) for run in group.runs)
    for key, work in {work.key: work for works in needs for work in works}.items():
        stored = (launch.folder.models / key / RECORD).is_file()
        if not (stored or cache.has(work.content, launch.device)):
            by_shape[work.shape()].append(work)
    return by_shape


def _time(works: list[Work[Any]], slots: Slots) -> Estimate | None:
    try:
        with _threads(slots.threads):
            return type(works[0]).estimate(works, slots.devices[0])
    except Exception as error:
        raise ExperimentError(f"Cannot time {works[0].describe()}: {error}") from error


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """Those of a job."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
