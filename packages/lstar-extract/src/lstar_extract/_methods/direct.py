"""The method that puts every query to the model itself."""

from dataclasses import dataclass
from typing import ClassVar

from .job import Job
from .querying import Querying, black_box_checks


@dataclass(frozen=True, kw_only=True)
class Direct(Querying):
    """Learn from the model's labels alone.

    Attributes:
        learner: "kv" (a discrimination tree, with far fewer queries) or "lstar".
        checks: The chain of equivalence checks. By default the training words, `Mutations`, the
            words' prefixes, `Exhaustive` to a depth that suits the alphabet, and `RandomWp`.
        prune: Also shrink the best hypothesis state by state, to fill the frontier below it.
    """

    name: ClassVar[str] = "direct"
    _asks_empty_word: ClassVar[bool] = True
    _labelling_share: ClassVar[float] = 0.4
    _tolerance: ClassVar[float] = 0.002

    learner: str = "kv"

    def _check_model(self, model: object) -> None:
        """Any model will do."""

    def _run(self, job: Job) -> None:
        self._learn(job, job.teacher, black_box_checks(job))
