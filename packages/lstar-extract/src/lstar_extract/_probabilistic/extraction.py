"""Learning a probabilistic automaton: gather words, learn actively, search locally, and score."""

from contextlib import suppress

import numpy as np

from .._course import shares
from .._course.extraction import Extraction
from .._course.result import StopReason
from .._teacher.budget import Budget, BudgetSpent
from .._teacher.distributions import PrefixOracle
from .active import learn_exactly, learn_roughly, repeats_itself, widen
from .local_search import LocalSearch, grow, shrink
from .ngrams import Ngrams
from .prefix_tree import Machine, PrefixTree
from .ranking import EXACT, Ranking
from .result import ProbabilisticResult
from .scoring import score
from .words import Words

_USUAL_QUERIES = 100_000
_USUAL_STATES = 100
_SALVAGING_SECONDS = 1.0
_WIDENING_QUERIES = 2000
_CHECKING_QUERIES = 5000
# Scoring cannot be cut short, and takes about so many times as long as building the training tree.
_SCORING_COST = 5


class Probabilistic(Extraction[ProbabilisticResult]):
    def __init__(
        self, oracle: PrefixOracle, words: Words, max_states: int | None, rng: np.random.Generator
    ) -> None:
        super().__init__(oracle)
        self._oracle, self._words, self._rng = oracle, words, rng
        self._max_states = max_states
        self._candidates: dict[Machine, float] = {}
        self._exact: Machine | None = None
        self._searched = False
        self._validation: PrefixTree | None = None
        self._trees: dict[tuple[int, int], PrefixTree] = {}
        self._tree_seconds = 0.0

    @property
    def _answered(self) -> bool:
        return bool(self._words.paths["test"])

    def _learn(self) -> StopReason:
        oracle, budget = self._oracle, self._budget
        limited = budget.queries_left < np.inf
        usual = budget.queries_left if limited else _USUAL_QUERIES
        oracle.start()
        with (
            budget.share(time=shares.SAMPLING_TIME),
            budget.at_most(shares.SAMPLING_QUERIES * usual),
        ):
            self._words.gather()
        budget.report(stage="learning")
        with budget.share(**shares.ACTIVE_LEARNING):
            seeds, reason = self._learn_actively(usual)
        if self._exact is None:
            with budget.share(**shares.MORE_SAMPLES), budget.at_most(usual - budget.queries):
                self._words.add_training()
            if limited or self._words.short_of == "time":
                reason = reason or self._words.short_of
        budget.report(stage="shrinking")
        tree = self._training()
        scoring = _SCORING_COST * self._tree_seconds / max(budget.seconds_left, 1e-9)
        try:
            with budget.share(time=1 - float(np.clip(scoring, *shares.SCORING_TIME))):
                self._search(tree, seeds)
        except BudgetSpent:
            return "time"
        return reason or "converged"

    def _looks_deterministic(self, usual: float) -> bool:
        tree, queries = self._training(), int(min(_WIDENING_QUERIES, shares.SIDE_QUERIES * usual))
        if repeats_itself(tree):
            return True
        if self._words.short_of or len(tree) >= queries:
            return False
        with self._budget.share(**shares.WIDENING):
            widen(self._oracle, tree, self._rng, queries)
        tree = self._training()
        # A model that writes along a single path may show no state twice, and is cheap to learn.
        return repeats_itself(tree) or len(tree) == tree.depths.max() + 1

    def _learn_actively(self, usual: float) -> tuple[list[Machine], StopReason | None]:
        oracle, budget, reason = self._oracle, self._budget, None
        if self._looks_deterministic(usual):
            check = int(min(_CHECKING_QUERIES, shares.SIDE_QUERIES * usual / 2))
            with budget.at_most(10 * usual):
                found = [learn_exactly(oracle, self._training(), self._rng, check)]
                reason = None if found[0].exact else budget.spent
        else:
            with budget.share(**shares.ROUGH_LEARNING), budget.at_most(shares.SIDE_QUERIES * usual):
                found = list(learn_roughly(oracle, self._training()))
        for hypothesis in found:
            if self._offer(hypothesis.machine) <= EXACT and hypothesis.exact:
                self._exact = hypothesis.machine
        return [hypothesis.machine for hypothesis in found], reason

    def _search(self, tree: PrefixTree, seeds: list[Machine]) -> None:
        most = self._max_states or _USUAL_STATES
        search, self._searched = LocalSearch(tree, self._budget.tick), True
        if self._exact is not None:
            shrink(search, tree.fitted(self._exact.table), most, self._offer, ())
            return
        # The best n-gram comes first, so that a search that is cut short is no worse than it.
        ngram = min((m for _, m in Ngrams(tree, most).by_order(most)), key=self._offer)
        grown = grow(search, tree.unigram(), most, self._offer)
        rivals = [search.polish(tree.fitted(seed.table), 4) for seed in seeds]
        rivals += [search.polish(ngram, 4), grown]
        rivals.sort(key=len)
        self._offer(rivals[-1])
        shrink(search, rivals.pop(), most, self._offer, rivals)

    def _salvage(self) -> None:
        """Make something of the answers so far, if the search has not had its turn."""
        if not self._searched and self._exact is None:
            tree = self._training()
            search = LocalSearch(tree, Budget(_SALVAGING_SECONDS).tick)
            with suppress(BudgetSpent, KeyboardInterrupt):
                grow(search, tree.unigram(), self._max_states or _USUAL_STATES, self._offer)

    def _training(self) -> PrefixTree:
        """The training words, with every prefix that a learner has asked for."""
        oracle, paths = self._oracle, self._words.paths["training"]
        oracle.see(np.array([0, *(path[-1] for path in paths)]))
        seen = np.flatnonzero(oracle.seen)
        if (key := (len(paths), len(seen))) not in self._trees:
            started = self._budget.seconds
            self._trees = {key: PrefixTree(oracle, paths, seen)}
            self._tree_seconds = self._budget.seconds - started
        return self._trees[key]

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
        if reason in ("interrupted", "failed"):
            self._salvage()
        self._budget.report(stage="scoring")
        training, validation = self._training(), self._validating()
        candidates = training.unigram(), *self._candidates
        unseen = ~self._oracle.seen[validation.nodes]
        ranking = Ranking(candidates, self._exact, validation, unseen)
        cap = self._max_states or np.inf
        return score(self._oracle, self._words, training, validation, ranking, cap, reason)
