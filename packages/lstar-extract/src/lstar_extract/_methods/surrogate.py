"""Zhang, Wei and Sun's Algorithm 1: distil the model into a recurrent network, and learn that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from .._base.codes import Code
from .._base.errors import ExtractionError, require_count
from .._base.extras import require_modules
from .._base.fidelity import agreement
from .._base.hypothesis import Hypothesis
from .._base.protocols import Floats, Model, Representer
from .._base.records import SurrogateScores
from .._base.sample import Sample
from .._checks import GivenWords
from .._checks.partition import PartitionRefinement
from .._surrogate import Distillation, distil
from .._teacher.budget import Budget, BudgetSpent
from .._teacher.oracle import Oracle
from .._teacher.teacher import Teacher
from .job import Job
from .querying import Querying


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
    _labelling_share: ClassVar[float] = 0.4
    # The surrogate adds quirks of its own, on which L* spends states that gain a word or two.
    _tolerance: ClassVar[float] = 0.0075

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
        if self.checks is None:
            require_modules("The method 'surrogate'", "sklearn")

    def _run(self, job: Job) -> None:
        oracle = job.teacher.oracle
        head = cast(Representer, oracle.model).head()
        job.budget.report(stage="distilling")
        # Fetched now so that the budget covers them, and read only by the scoring.
        held_out = _representations(job, job.held_out, 0.25)
        targets = _representations(job, job.training.codes, 0.9)
        if not len(held_out) or not len(targets):
            return
        words = oracle.codec.decode(job.training.codes[: len(targets)])
        with job.budget.share(time=0.65):
            seed, going = int(job.teacher.rng.integers(2**31)), _while_time_lasts(job)
            network = distil(
                oracle.codec.alphabet, words, targets, head, self, seed=seed, keep_going=going
            )
        job.score_surrogate = _scorer(network, oracle, job.held_out, held_out)
        budget = job.budget.for_stand_in(self.surrogate_queries)
        job.stand_in = Teacher(
            Oracle(network, oracle.codec, budget, oracle.labels),
            job.teacher.words,
            job.teacher.rng,
            job.teacher.barred,
        )
        self._learn(job, job.stand_in, (GivenWords(prefixes=False), PartitionRefinement()))


def _while_time_lasts(job: Job) -> Callable[[], bool]:
    def keep_going() -> bool:
        try:
            job.budget.tick()
        except BudgetSpent:
            job.stop_reason = "time"
            job.notes.append("The surrogate's training was cut short by the time limit.")
            return False
        return True

    return keep_going


def _representations(job: Job, codes: Sequence[Code], share: float) -> Floats:
    """Return [words, D] for as many of `codes`, from the first on, as the budget allows."""
    oracle, parts = job.teacher.oracle, []
    model = cast(Representer, oracle.model)
    with job.stage("distilling", time=0.15, queries=share):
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
    vectors = np.concatenate(parts) if parts else np.zeros((0, 0), np.float32)
    if len(vectors) < len(codes):
        job.notes.append(
            f"The budget allowed the representations of {len(vectors):,} of {len(codes):,} words."
        )
    return vectors


def _scorer(
    network: Model, model: Oracle, codes: Sequence[Code], representations: Floats
) -> Callable[[Sample, Hypothesis], SurrogateScores]:
    def score(test: Sample, chosen: Hypothesis) -> SurrogateScores:
        labels = Oracle(network, model.codec, Budget(), model.labels).ask(test.codes).tolist()
        words = model.codec.decode(codes[: len(representations)])
        gaps = cast(Representer, network).represent(words) - representations
        return SurrogateScores(
            model_agreement=agreement(test.labels.tolist(), labels),
            automaton_agreement=agreement(labels, chosen.labels(test.packed).tolist()),
            diff1=float(np.linalg.norm(gaps, 1, axis=1).mean()),
            diff2=float(np.linalg.norm(gaps, 2, axis=1).mean()),
        )

    return score
