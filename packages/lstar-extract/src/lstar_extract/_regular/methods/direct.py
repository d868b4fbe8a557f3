"""The method that puts every query to the model itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from .active_run import black_box_checks
from .job import Job, Outcome, Stages
from .querying import Querying


@dataclass(frozen=True, kw_only=True)
class Direct(Querying):
    """Learn from the model's labels alone.

    Attributes:
        learner: "kv" (a discrimination tree, with far fewer queries) or "lstar".
        checks: The chain of equivalence checks. By default the training words, `Mutations`, the
            words' prefixes, `Exhaustive` to a depth that suits the alphabet, `Pumped`, `Skewed`
            and `RandomWp`.
        prune: Also shrink the best hypothesis state by state, to fill the frontier below it.
    """

    name: ClassVar[str] = "direct"
    _asks_empty_word: ClassVar[bool] = True

    learner: str = "kv"

    def _check_model(self, model: object) -> None:
        """Any model will do."""

    def _run(self, job: Job) -> Iterator[Outcome]:
        return self._learn(job, Stages(job.budget), job.teacher, black_box_checks(job))
