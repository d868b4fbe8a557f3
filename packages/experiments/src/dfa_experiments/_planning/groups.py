"""Groups: the runs whose models are trained together."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dfa_experiments._api.work import Work
from dfa_experiments._base.contents import Known, known_as
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import identify
from dfa_experiments._planning.plan import Plan, PlannedRun
from dfa_experiments._planning.resolve import resolve

_USUAL_MODELS = 18
"""In one group, unless a GPU has room for more. It is the paper's grid for one shape."""
_MOST_MODELS = 256
"""So that the host's work between two spans of steps stays short."""
_MOST_IN_A_LABEL = 3

_Needs = dict[str, Work[Any]]


@dataclass(frozen=True)
class Group:
    study: str
    label: str
    runs: list[PlannedRun]
    models: dict[str, str]
    """Their contents, by their keys."""
    known: Known
    tensorboard: bool = False
    measure_on_cpu: bool = False
    share: float | None = None
    """The part of the device that its training fills; None if it must have the device to itself."""


def make_groups(plan: Plan, runs: Sequence[PlannedRun], jobs: int, device: str) -> list[Group]:
    """Checks each variant of work once. No model is needed by two groups."""
    with known_as(plan.known):
        groups = _groups(plan, runs, jobs, device)
        for run in {identify(run.entry.settings): run for run in runs}.values():
            try:
                resolve(plan.study.settings, run.values)._check()
            except ValueError as error:
                raise ExperimentError(str(error)) from error
    return groups


def _groups(plan: Plan, runs: Sequence[PlannedRun], jobs: int, device: str) -> list[Group]:
    by_shape = defaultdict[Hashable, list[tuple[list[PlannedRun], _Needs]]](list)
    variants: dict[tuple[Hashable, Hashable], Work[Any]] = {}
    for members, needs in _linked(plan, runs):
        own = {(work.shape(), work.variant()): work for work in needs.values()}
        variants |= own
        by_shape[frozenset(shape for shape, _ in own) or members[0].entry.id].append(
            (members, needs)
        )
    fills: dict[Hashable, int | None] = {}
    for (shape, _), work in variants.items():
        try:
            work.check(device)
            fills[shape] = fills[shape] if shape in fills else work.fill(device)
        except Exception as error:
            raise ExperimentError(f"Cannot train {work.describe()}: {error}") from error

    fill = {shapes: _least_fill(shapes, fills) for shapes in by_shape}
    parts = {
        shapes: _parts([needs for _, needs in sets], fill[shapes], device)
        for shapes, sets in by_shape.items()
    }
    # Fusing is given up only as far as it takes to give every job a group.
    while sum(parts.values()) < min(jobs, sum(map(len, by_shape.values()))):
        parts[max(parts, key=lambda shapes: len(by_shape[shapes]) / parts[shapes])] += 1

    return [
        _group(
            plan, sets[part * len(sets) // count : (part + 1) * len(sets) // count], fill[shapes]
        )
        for (shapes, sets), count in zip(by_shape.items(), parts.values(), strict=True)
        for part in range(count)
    ]


def _least_fill(shapes: Hashable, fills: Mapping[Hashable, int | None]) -> int | None:
    own = [fills[shape] or 0 for shape in shapes] if isinstance(shapes, frozenset) else []
    return min(own, default=0) or None


def _parts(sets: Sequence[_Needs], fill: int | None, device: str) -> int:
    """The trainer splits a group that is too large for the device, so none is made smaller."""
    if device != "cpu":
        size = min(max(_USUAL_MODELS, fill or 0), _MOST_MODELS)
    else:
        size = _USUAL_MODELS if any(work.fuses_on_cpu for work in sets[0].values()) else 1
    return min(len(sets), max(1, -(-sum(map(len, sets)) // size)))


def _group(plan: Plan, sets: Sequence[tuple[list[PlannedRun], _Needs]], fill: int | None) -> Group:
    works = {key: work for _, needs in sets for key, work in needs.items()}
    kinds = list(dict.fromkeys(work.describe() for work in works.values()))
    if len(kinds) > _MOST_IN_A_LABEL:
        kinds[_MOST_IN_A_LABEL - 1 :] = [f"{len(kinds) - _MOST_IN_A_LABEL + 1} more"]
    return Group(
        plan.reference,
        " + ".join(kinds) or "no training",
        [run for members, _ in sets for run in members],
        {key: work.content for key, work in works.items()},
        plan.known,
        measure_on_cpu=plan.study.measure_on_cpu,
        share=len(works) / fill if fill else None,
    )


def _needs(plan: Plan, run: PlannedRun) -> _Needs:
    try:
        works = plan.study.needs(resolve(plan.study.settings, run.values), run.entry.seed)
        return {work.key: work for work in works}
    except ExperimentError:
        raise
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
