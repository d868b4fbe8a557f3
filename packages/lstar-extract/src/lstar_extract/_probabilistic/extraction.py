"""The course of one extraction: gather words, learn actively, search locally, and score."""

from contextlib import suppress

import numpy as np

from .._base.errors import ExtractionError
from .._base.records import StopReason
from .._results.probabilistic_result import ProbabilisticResult
from .._teacher.budget import Budget, BudgetSpent
from .._teacher.distributions import PrefixOracle
from . import sizes
from .active import learn_exactly, learn_roughly, repeats_itself
from .local_search import LocalSearch
from .machine import Machine
from .ngrams import Ngrams
from .prefix_tree import PrefixTree
from .ranking import EXACT, Ranking
from .scoring import score
from .words import Words

_USUAL_QUERIES = 100_000
_USUAL_STATES = 100
_SALVAGING_SECONDS = 1.0


class Extraction:
    """Holds what has been done so far, so that Ctrl-C or an error at any point leaves a result."""

    def __init__(
        self, oracle: PrefixOracle, words: Words, max_states: int | None, rng: np.random.Generator
    ) -> None:
        self._oracle, self._budget, self._words, self._rng = oracle, oracle.budget, words, rng
        self._max_states = max_states
        self._candidates: dict[Machine, float] = {}
        self._exact: Machine | None = None
        self._searched = False
        self._validation: PrefixTree | None = None

    def run(self) -> ProbabilisticResult:
        """Raises `ExtractionError` with the result so far, if the model has answered at all."""
        try:
            return self._score(self._learn())
        except KeyboardInterrupt:
            if not self._words.paths["test"]:
                raise
            return self._salvaged("interrupted")
        except ExtractionError as error:
            if self._words.paths["test"]:
                error.result = self._salvaged("failed")
            raise

    def _learn(self) -> StopReason:
        oracle, budget = self._oracle, self._budget
        usual = _USUAL_QUERIES if budget.queries_left == np.inf else budget.queries_left
        oracle.start()
        with budget.share(time=0.45), budget.at_most(0.6 * usual):
            self._words.gather()
        budget.report(stage="learning")
        with budget.share(time=0.5):
            seeds, reason = self._learn_actively(usual)
        if self._exact is None:
            with budget.share(time=0.3), budget.at_most(usual - budget.queries):
                self._words.add_training()
        budget.report(stage="shrinking")
        try:
            with budget.share(time=0.8):
                self._search(seeds)
        except BudgetSpent:
            return "time"
        return reason

    def _learn_actively(self, usual: float) -> tuple[list[Machine], StopReason]:
        oracle, budget = self._oracle, self._budget
        tree, reason = self._training(), None
        if repeats_itself(tree):
            with budget.at_most(10 * usual):
                found = list(learn_exactly(oracle, tree, self._rng))
                reason = None if found[-1].exact else budget.spent
        else:
            with budget.share(time=0.3), budget.at_most(usual / 10):
                found = list(learn_roughly(oracle, tree))
        for hypothesis in found:
            if self._offer(hypothesis.machine) <= EXACT and hypothesis.exact:
                self._exact = hypothesis.machine
        return [hypothesis.machine for hypothesis in found], reason or "converged"

    def _search(self, seeds: list[Machine]) -> None:
        tree, most = self._training(), self._max_states or _USUAL_STATES
        search, self._searched = LocalSearch(tree, self._budget.tick), True
        if self._exact is not None:
            sizes.shrink(search, tree.fitted(self._exact.table), most, self._offer, ())
            return
        grown = sizes.grow(search, tree.unigram(), most, self._offer)
        rivals = [search.polish(tree.fitted(seed.table), 4) for seed in seeds]
        # Starting from the best n-gram too keeps the result from being worse than it.
        ngram = min((m for _, m in Ngrams(tree, most).by_order(most)), key=self._offer)
        rivals += [search.polish(ngram, 4), grown]
        rivals.sort(key=len)
        self._offer(rivals[-1])
        sizes.shrink(search, rivals.pop(), most, self._offer, rivals)

    def _salvaged(self, reason: StopReason) -> ProbabilisticResult:
        """Make something of the answers so far, if the search has not had its turn."""
        if not self._searched and self._exact is None:
            tree = self._training()
            search = LocalSearch(tree, Budget(_SALVAGING_SECONDS).tick)
            with suppress(BudgetSpent, KeyboardInterrupt):
                sizes.grow(search, tree.unigram(), self._max_states or _USUAL_STATES, self._offer)
        return self._score(reason)

    def _training(self) -> PrefixTree:
        """The training words, with every prefix that a learner has asked for."""
        oracle, paths = self._oracle, self._words.paths["training"]
        oracle.see(np.array([0, *(path[-1] for path in paths)]))
        return PrefixTree(oracle, paths, np.flatnonzero(oracle.seen))

    def _validating(self) -> PrefixTree:
        if self._validation is None:
            self._validation = PrefixTree(self._oracle, self._words.paths["validation"])
        return self._validation

    def _offer(self, machine: Machine) -> float:
        if machine not in self._candidates:
            self._candidates[machine] = self._validating().loss(machine)
            self._budget.report(states=len(machine), validation=1 - min(self._candidates.values()))
        return self._candidates[machine]

    def _score(self, reason: StopReason) -> ProbabilisticResult:
        self._budget.report(stage="scoring")
        training, validation = self._training(), self._validating()
        candidates = training.unigram(), *self._candidates
        unseen = ~self._oracle.seen[validation.nodes]
        ranking = Ranking(candidates, self._exact, validation, unseen)
        cap = self._max_states or np.inf
        return score(self._oracle, self._words, training, validation, ranking, cap, reason)
