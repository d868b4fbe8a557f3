"""Weiss, Goldberg and Yahav's method: L* checked against a recurrent model's own states."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from ..._base.errors import ExtractionError
from ..._base.extras import require_modules
from ..._base.protocols import Stepper
from ..checks import GivenWords
from ..checks.partition import PartitionRefinement
from .job import Job, Outcome, Stages
from .querying import Querying


@dataclass(frozen=True, kw_only=True)
class Whitebox(Querying):
    """Learn from a recurrent model that is a `Stepper`.

    Attributes:
        learner: "lstar" or "kv".
        checks: The chain of equivalence checks; by default `GivenWords`, `PartitionRefinement`.
        prune: Also shrink the best hypothesis state by state, to fill the frontier below it.
    """

    name: ClassVar[str] = "whitebox"
    _asks_empty_word: ClassVar[bool] = True

    def _check_model(self, model: object) -> None:
        if not isinstance(model, Stepper):
            raise ExtractionError(
                "The method 'whitebox' needs a recurrent model's start_state, step and "
                f"label_states, which this {type(model).__name__} lacks. Wrap it in "
                "RecurrentModule, or use method='auto'."
            )
        if self.checks is None:
            require_modules("The method 'whitebox'", "sklearn")

    def _run(self, job: Job) -> Iterator[Outcome]:
        checks = GivenWords(prefixes=False), PartitionRefinement()
        return self._learn(job, Stages(job.budget), job.teacher, checks)
