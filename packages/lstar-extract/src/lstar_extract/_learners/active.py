"""The loop that both active learners share: conjecture, check, refine."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from .._checks.suite import Suite
from .._codes import Code
from .._hypothesis import Hypothesis
from .._queries import Oracle
from .._teacher import Check, Search, Teacher
from .discrimination_tree import DiscriminationTree
from .observation_table import ObservationTable
from .rivest_schapire import Split, analyse

# A round takes one counterexample for every few states. Sizes then grow geometrically, so model
# calls are few and large, while two counterexamples seldom pay to find the same fault.
_STATES_PER_COUNTEREXAMPLE = 6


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
    searches = [check.start(teacher) for check in checks]
    learner = LEARNERS[name](oracle)
    hypothesis = learner.hypothesis()
    yield hypothesis
    found: list[Code] = []
    while found := _counterexamples(searches, hypothesis, teacher.mismatches(hypothesis, found)):
        oracle.budget.tick()
        taken = found[: _wanted(hypothesis)]
        splits = analyse(oracle, hypothesis, learner.access, taken)
        learner.refine([split for split in splits if split is not None])
        refined = learner.hypothesis()
        if np.array_equal(refined.transitions, hypothesis.transitions):
            teacher.barred.update(taken)
        else:
            hypothesis = refined
            yield hypothesis


def _wanted(hypothesis: Hypothesis) -> int:
    return 1 + hypothesis.num_states // _STATES_PER_COUNTEREXAMPLE


def _counterexamples(
    searches: Sequence[Search], hypothesis: Hypothesis, unresolved: list[Code]
) -> list[Code]:
    """Chain the checks: each runs only on a hypothesis that has passed those before it.

    A suite also runs when they found far too few for a round, as its answers serve later ones too.
    """
    found, wanted = dict.fromkeys(unresolved), _wanted(hypothesis)
    for search in searches:
        if isinstance(search, Suite):
            if 4 * len(found) < wanted:
                found.update(
                    dict.fromkeys(sorted(search(hypothesis, wanted - len(found)), key=len))
                )
        elif not found:
            found = dict.fromkeys(sorted(search(hypothesis), key=len))
    return list(found)
