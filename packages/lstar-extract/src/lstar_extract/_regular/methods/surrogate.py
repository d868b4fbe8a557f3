"""Zhang, Wei and Sun's Algorithm 1: distil the model into a recurrent network, and learn that."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, cast

import numpy as np

from ..._base.codes import Code, Ints
from ..._base.errors import ExtractionError, require_count
from ..._base.protocols import Floats, Model, Representer
from ..._base.sample import Sample
from ..._course import shares
from ..._course.fidelity import Exam
from ..._teacher.budget import Budget, BudgetSpent
from ..._teacher.oracle import Oracle
from ..checks.listed_words import GivenWords
from ..checks.partition_refinement import PartitionRefinement
from ..result import SurrogateScores
from ..surrogate.training import Distillation, distil
from .active import Querying
from .job import Job, Outcome, Stages


@dataclass(frozen=True, kw_only=True)
class Surrogate(Querying, Distillation):
    """Learn from a recurrent surrogate of a model that is a `Representer`.

    Attributes:
        cell: "rnn", "lstm" or "gru".
        align: Whether the surrogate is also trained to match the model's representation.
        alpha: The weight of that loss.
        epochs: The passes over the training words, of `batch_size` words a step.
        learner: "lstar" or "kv".
        checks: The chain of equivalence checks on the surrogate; by default `GivenWords`,
            `PartitionRefinement`.
        prune: Also shrink the best hypothesis state by state, which the paper does not.
        surrogate_queries: The most queries to the surrogate. They do not count as the model's.
    """

    name: ClassVar[str] = "surrogate"
    _asks_empty_word: ClassVar[bool] = False

    surrogate_queries: int = 300_000

    def __post_init__(self) -> None:
        Querying.__post_init__(self)
        Distillation.__post_init__(self)
        require_count("surrogate_queries", self.surrogate_queries, 1)

    def _check_model(self, model: object) -> None:
        if not isinstance(model, Representer):
            raise ExtractionError(
                "The method 'surrogate' needs a model's representation and head (represent and "
                f"head), which this {type(model).__name__} lacks. Wrap it in TorchModule or "
                "HuggingFaceClassifier, or use method='auto'."
            )

    def _run(self, job: Job) -> Iterator[Outcome]:
        oracle = job.teacher.oracle
        head = cast(Representer, oracle.model).head()
        stages = Stages(job.budget)
        # Fetched now so that the budget covers them, and read only by the scoring.
        tested = _representations(job, stages, job.test, shares.TEST_REPRESENTATIONS)
        targets = _representations(job, stages, job.training.codes, shares.TRAINING_REPRESENTATIONS)
        notes = tuple(
            f"The budget allowed the representations of {len(some):,} of {len(codes):,} words."
            for some, codes in ((tested, job.test), (targets, job.training.codes))
            if len(some) < len(codes)
        )
        yield Outcome(stages.stop_reason, notes)
        if not len(tested) or not len(targets):
            return
        words = oracle.codec.decode(job.training.codes[: len(targets)])
        with stages("distilling", shares.DISTILLING):
            seed, going = int(job.teacher.rng.integers(2**31)), partial(_time_lasts, job.budget)
            network = distil(
                oracle.codec.alphabet, words, targets, head, self, seed=seed, keep_going=going
            )
            if not going():
                notes += ("The surrogate's training was cut short by the time limit.",)
                raise BudgetSpent("time")
        scorer = _scorer(network, oracle, dict(zip(job.test, tested, strict=False)))
        yield Outcome(stages.stop_reason, notes, score_surrogate=scorer)
        teacher = replace(job.teacher, oracle=oracle.stand_in(network, self.surrogate_queries))
        checks = GivenWords(prefixes=False), PartitionRefinement()
        for outcome in self._learn(job, stages, teacher, checks):
            yield replace(outcome, notes=notes + outcome.notes, score_surrogate=scorer)


def _time_lasts(budget: Budget) -> bool:
    budget.report()
    return budget.seconds_left > 0


def _representations(
    job: Job, stages: Stages, codes: Sequence[Code], share: shares.Share
) -> Floats:
    """Return [words, D] for as many of `codes`, from the first on, as the budget allows."""
    oracle, parts = job.teacher.oracle, []
    model = cast(Representer, oracle.model)
    with stages("distilling", share):
        for batch, answer in oracle.batcher.calls(model.represent, codes):
            parts.append(np.asarray(answer, dtype=np.float32))
            if parts[-1].ndim != 2 or len(parts[-1]) != len(batch):
                raise ExtractionError(
                    f"The model's represent returned shape {parts[-1].shape} for {len(batch)} "
                    "words. It must return one vector for each word."
                )
            if not np.isfinite(parts[-1]).all():
                raise ExtractionError(
                    "The model's represent returned NaN or infinity. Check its weights."
                )
    return np.concatenate(parts) if parts else np.zeros((0, 0), np.float32)


def _scorer(
    network: Model, model: Oracle, representations: Mapping[Code, Floats]
) -> Callable[[Sample, Exam, Ints, float], SurrogateScores]:
    def score(words: Sample, exam: Exam, found: Ints, bits: float) -> SurrogateScores:
        labels = Oracle(network, model.codec, Budget(), model.labels).ask(words.codes)
        ours = cast(Representer, network).represent(model.codec.decode(list(representations)))
        gaps = ours - np.stack(list(representations.values()))
        imitated = Exam(labels, exam.asked, fresh=int((~exam.tested).sum()))
        return SurrogateScores(
            # The surrogate never trained on a test word, so it has none to memorise.
            model_agreement=exam.on(exam.tested, labels),
            automaton_agreement=imitated.score(found, bits),
            diff1=float(np.linalg.norm(gaps, 1, axis=1).mean()),
            diff2=float(np.linalg.norm(gaps, 2, axis=1).mean()),
        )

    return score
