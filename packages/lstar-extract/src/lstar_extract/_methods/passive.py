"""The method that asks the model about the given words and nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from .._base.errors import require_count
from .job import Job, Outcome, Stages

_SMALL_SIZES = (2, 3, 4, 6, 8, 12)


@dataclass(frozen=True, kw_only=True)
class Passive:
    """Fit small automata to the labelled training words, tolerating wrong labels.

    Attributes:
        merged_states: The most states that merging may make before pruning starts.
        patience: How many rounds of local search without a gain end the search at a size.
    """

    name: ClassVar[str] = "passive"
    _asks_empty_word: ClassVar[bool] = False
    _asks_new_words: ClassVar[bool] = False
    _labelling_share: ClassVar[float] = 0.8

    merged_states: int = 64
    patience: int = 10

    def __post_init__(self) -> None:
        require_count("merged_states", self.merged_states, 1)
        require_count("patience", self.patience, 0)

    def _check_model(self, model: object) -> None:
        """Any model will do."""

    def _run(self, job: Job) -> Iterator[Outcome]:
        stages, learner = Stages(job.budget), job.passive_learner(job.training)
        with stages("merging", time=0.6):
            learner.merge(self.merged_states)
        with stages("shrinking"):
            largest = int(min(job.max_states, self.merged_states))
            sizes = [size for size in _SMALL_SIZES if size < largest]
            for size in [*sizes, largest] if job.max_states == largest else sizes:
                learner.improve(size, self.patience)
        yield Outcome(stages.stop_reason)
