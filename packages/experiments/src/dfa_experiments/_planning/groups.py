"""Groups: the runs that one process does, their models trained together."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dfa_experiments._api.work import Work
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import identify
from dfa_experiments._base.user_code import known_as
from dfa_experiments._planning.plan import Plan, PlannedRun
from dfa_experiments._planning.resolve import resolve

MOST_MODELS = 18
"""In one group, so that a large sweep stores results as it goes. The paper's grid per shape."""

_Needs = dict[str, Work[Any]]


@dataclass(frozen=True)
class Group:
    study: str
    label: str
    runs: list[PlannedRun]
    models: list[str]
    """Their keys."""
    aliases: Mapping[str, str]
    tensorboard: bool = False


def make_groups(plan: Plan, runs: Sequence[PlannedRun], jobs: int, device: str) -> list[Group]:
    """Checks each shape of work once. No model is needed by two groups."""
    with known_as(plan.aliases):
        groups = _groups(plan, runs, jobs, device)
        for run in {identify(run.entry.settings): run for run in runs}.values():
            try:
                resolve(plan.study.settings, run.values)._check()
            except ValueError as error:
                raise ExperimentError(str(error)) from error
    return groups


def _groups(plan: Plan, runs: Sequence[PlannedRun], jobs: int, device: str) -> list[Group]:
    by_shape = defaultdict[Hashable, list[tuple[list[PlannedRun], _Needs]]](list)
    shapes: dict[Hashable, Work[Any]] = {}
    for members, needs in _linked(plan, runs):
        own = {work.shape(): work for work in needs.values()}
        shapes |= own
        by_shape[frozenset(own) or members[0].entry.id].append((members, needs))
    for work in shapes.values():
        try:
            work.check(device)
        except Exception as error:
            raise ExperimentError(f"Cannot train {work.describe()}: {error}") from error

    # Fusing is given up only as far as it takes to give every job a group.
    parts = {
        shape: _parts(sum(len(n) for _, n in sets), len(sets)) for shape, sets in by_shape.items()
    }
    while sum(parts.values()) < min(jobs, sum(map(len, by_shape.values()))):
        parts[max(parts, key=lambda shape: len(by_shape[shape]) / parts[shape])] += 1

    groups = []
    for shape, sets in by_shape.items():
        for part in range(parts[shape]):
            chosen = sets[part * len(sets) // parts[shape] : (part + 1) * len(sets) // parts[shape]]
            works = [work for _, needs in chosen for work in needs.values()]
            label = " + ".join(dict.fromkeys(work.describe() for work in works)) or "no training"
            members = [run for runs_of_set, _ in chosen for run in runs_of_set]
            keys = [work.key for work in works]
            groups.append(Group(plan.reference, label, members, keys, plan.aliases))
    return groups


def _parts(models: int, most: int) -> int:
    return min(most, max(1, -(-models // MOST_MODELS)))


def _needs(plan: Plan, run: PlannedRun) -> _Needs:
    try:
        works = plan.study.needs(resolve(plan.study.settings, run.values), run.entry.seed)
        return {work.key: work for work in works}
    except Exception as error:
        raise ExperimentError(
            f"The study's `needs` must return a list of trainings, such as "
            f"[settings.training(seed)]. It failed with {type(error).__name__}: {error}"
        ) from error


def _linked(plan: Plan, runs: Sequence[PlannedRun]) -> list[tuple[list[PlannedRun], _Needs]]:
    """The sets of runs that shared models tie together, by union-find."""
    leader = list(range(len(runs)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    needs, first_user = [], dict[str, int]()
    for index, run in enumerate(runs):
        needs.append(_needs(plan, run))
        for key in needs[-1]:
            leader[find(index)] = find(first_user.setdefault(key, index))
    sets: dict[int, tuple[list[PlannedRun], _Needs]] = {}
    for index, run in enumerate(runs):
        members, shared = sets.setdefault(find(index), ([], {}))
        members.append(run)
        shared |= needs[index]
    return list(sets.values())
