"""The default method: ask first, and fit small automata where asking does not end."""

from dataclasses import dataclass
from typing import ClassVar

from .._job import Job
from .._learners.passive import LARGEST_PRUNED
from .querying import ActiveRun, black_box_checks, prune_best

_FIRST_PAUSE = 48


@dataclass(frozen=True, kw_only=True)
class Auto:
    """Run `Direct`, add the passive learner's automata, and pick on the validation words."""

    name: ClassVar[str] = "auto"
    labelling_share: ClassVar[float] = 0.4
    tolerance: ClassVar[float] = 0.002

    def check_model(self, model: object) -> None:
        """Any model will do."""

    def run(self, job: Job) -> None:
        run = ActiveRun(job, job.teacher, "kv", black_box_checks(job))
        with job.stage("learning", time=0.8):
            run.advance(max(job.max_states, LARGEST_PRUNED))
        run.conclude()
        with job.stage("shrinking"):
            prune_best(job, job.training)
