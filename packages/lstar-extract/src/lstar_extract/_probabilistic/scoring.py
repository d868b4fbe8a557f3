"""From the ranking and the test words to the result."""

from functools import cache

import numpy as np

from dfa_core import ProbabilisticAutomaton

from .._regular.records import StopReason
from .._teacher.distributions import PrefixOracle
from .fidelity import Exam
from .machine import Machine
from .ngrams import Ngrams
from .prefix_tree import PrefixTree
from .ranking import Judged, Ranking
from .records import ProbabilisticEntry
from .result import ProbabilisticResult
from .words import Words


def score(
    oracle: PrefixOracle,
    words: Words,
    training: PrefixTree,
    validation: PrefixTree,
    ranking: Ranking,
    max_states: float,
    reason: StopReason,
) -> ProbabilisticResult:
    """Score the frontier, each entry beside the n-gram of its size that validation prefers."""
    test, budget = PrefixTree(oracle, words.paths["test"]), oracle.budget
    unseen = ~oracle.seen[test.nodes] & ~np.isin(test.nodes, validation.nodes)
    exam = Exam(test, unseen, seed=0)
    ngrams = Ngrams(training, ranking.within(max_states)[-1].size)

    @cache
    def best_ngram(size: int) -> tuple[int, Machine]:
        return min(ngrams.by_order(size), key=lambda model: round(validation.loss(model[1]), 9))

    # An n-gram is an automaton too, and may beat what a short search has found at its size.
    ranking.add([best_ngram(one.size)[1] for one in ranking.within(max_states)])

    def entry(one: Judged) -> ProbabilisticEntry:
        order, ngram = best_ngram(one.size)
        return ProbabilisticEntry(
            ProbabilisticAutomaton(oracle.codec.alphabet, one.machine.table, one.machine.rows),
            exam.fidelity(one.machine),
            one.tvd if validation.words else None,
            exam.fidelity(ngram),
            order,
        )

    frontier = {one.size: entry(one) for one in ranking.within(max_states)}
    chosen = frontier[ranking.chosen(max_states).size]
    notes = [*words.notes, *getattr(oracle.model, "_notes", list)()]
    if not validation.words:
        notes.append("There were no validation words, so no automaton could be shown to be better.")
    return ProbabilisticResult(
        automaton=chosen.automaton,
        fidelity=chosen.fidelity,
        ngram=chosen.ngram,
        ngram_order=chosen.ngram_order,
        unigram=exam.fidelity(training.unigram()),
        frontier=tuple(frontier.values()),
        outside=float(oracle.outside[test.nodes][test.visits].mean()),
        stop_reason=reason,
        queries=budget.queries,
        queries_sent=budget.queries_sent,
        model_calls=budget.model_calls,
        seconds=budget.seconds,
        test_source=words.test_source,
        notes=tuple(notes),
    )
