"""The loop that both active learners share: conjecture, check, refine."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from ..._base.codes import Code
from ..._base.hypothesis import Hypothesis
from ..._teacher.oracle import Oracle
from ..checks.suite import Suite
from ..teacher import Check, Search, Teacher
from .discrimination_tree import DiscriminationTree
from .observation_table import ObservationTable
from .rivest_schapire import Split, analyse

# A round takes one counterexample for every few states, so sizes grow geometrically and model calls
# are few. More of them often find the same fault twice, which pays only where calls are dear.
_STATES_PER_COUNTEREXAMPLE = 8
_DEAR_CALL = 16


class Learner(Protocol):
    access: list[Code]

    def hypothesis(self) -> Hypothesis: ...

    def refine(self, splits: Sequence[Split]) -> None: ...


LEARNERS: dict[str, Callable[[Oracle], Learner]] = {
    "kv": DiscriminationTree,
    "lstar": ObservationTable,
}


def hypotheses(teacher: Teacher, name: str, checks: Sequence[Check]) -> Iterator[Hypothesis]:
    """Yield ever larger hypotheses; if the iterator ends, the last one passed every check."""
    oracle = teacher.oracle
    searches = [check._start(teacher) for check in checks]
    learner = LEARNERS[name](oracle)
    hypothesis = learner.hypothesis()
    yield hypothesis
    found: list[Code] = []
    while True:
        oracle.budget.tick()
        eagerness = 2 if oracle.call_cost >= _DEAR_CALL else 1
        wanted = 1 + eagerness * hypothesis.num_states // _STATES_PER_COUNTEREXAMPLE
        found = _counterexamples(
            searches, hypothesis, teacher.mismatches(hypothesis, found), wanted
        )
        if not (taken := found[:wanted]):
            return
        oracle.confirm(taken, in_time=True)
        splits = analyse(oracle, hypothesis, learner.access, taken)
        learner.refine([split for split in splits if split is not None])
        refined = learner.hypothesis()
        if np.array_equal(refined.transitions, hypothesis.transitions):
            teacher.barred.update(taken)
            teacher.abandoned.extend(taken)
        else:
            hypothesis = refined
            yield hypothesis


def _counterexamples(
    searches: Sequence[Search], hypothesis: Hypothesis, unresolved: list[Code], wanted: int
) -> list[Code]:
    """Chain the checks: each runs only on a hypothesis that has passed those before it.

    A suite also runs when they found too few for a round, as its answers serve later ones too.
    """
    found = dict.fromkeys(unresolved)
    for search in searches:
        if not isinstance(search, Suite):
            found = found or dict.fromkeys(sorted(search(hypothesis), key=len))
        elif 2 * len(found) < wanted:
            found.update(dict.fromkeys(sorted(search(hypothesis, wanted - len(found)), key=len)))
            if not search.drained:
                break
    return list(found)
