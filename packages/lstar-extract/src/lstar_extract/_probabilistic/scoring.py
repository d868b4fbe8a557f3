"""Scoring machines on the test words, with a bootstrap over those words."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from dfa_core import ProbabilisticAutomaton

from .._base.codes import Codec
from .._base.errors import ExtractionError
from .._base.protocols import Model, Rows
from .._course.result import StopReason
from .._course.split import encoded
from .._teacher.budget import Budget
from .._teacher.distributions import PrefixOracle
from .ngrams import Ngrams
from .prefix_tree import Machine, PrefixTree
from .ranking import Judged, Ranking
from .report import warnings_of
from .result import ProbabilisticEntry, ProbabilisticFidelity, ProbabilisticResult
from .words import Words, forgetting

_KL_FLOOR = 1e-6
_TIE = 1e-6
_RESAMPLES = 1000
_MOST_GROUPS = 2000
_RANGES = ((0.0, 1.0), (0.0, math.inf), (0.0, 1.0))


class PrefixExam:
    """Every machine is scored on the same resamples. `unseen` marks nodes of the tree."""

    def __init__(self, test: PrefixTree, unseen: NDArray[np.bool_], seed: int) -> None:
        self._test, self._unseen = test, unseen
        # The words are independent and in random order, so many can be resampled in small groups.
        size = min(test.words, _MOST_GROUPS)
        self._groups = np.arange(test.words) % size
        draws = np.random.default_rng(seed).integers(size, size=(_RESAMPLES, size))
        self._resamples = np.array([np.bincount(row, minlength=size) for row in draws], float)
        rows = test.rows
        self._entropy = -(rows * np.log(np.where(rows > 0, rows, 1))).sum(axis=1)
        self._likeliest = _likeliest(rows)

    def fidelity(self, machine: Machine) -> ProbabilisticFidelity:
        test = self._test
        states = test.states(machine.table)
        floored = np.maximum(machine.rows, _KL_FLOOR)
        logs = np.log(floored / floored.sum(axis=1, keepdims=True))
        guesses = _likeliest(machine.rows)
        guesses /= guesses.sum(axis=1, keepdims=True)
        values = (
            test.distances(machine),
            np.maximum(-np.einsum("nk,nk->n", test.rows, logs[states]) - self._entropy, 0),
            np.minimum(np.einsum("nk,nk->n", self._likeliest, guesses[states]), 1),
        )
        whole = self._over(values, np.ones(len(test)))
        if not self._unseen.any():
            return whole
        return replace(whole, unseen=self._over(values, self._unseen.astype(np.float64)))

    def _over(self, values: tuple[Rows, ...], counted: Rows) -> ProbabilisticFidelity:
        by_word = [self._test.by_word(column * counted) for column in (*values, counted)]
        sums = np.column_stack([np.bincount(self._groups, column) for column in by_word])
        totals, words = sums.sum(axis=0), int(np.count_nonzero(by_word[-1]))
        tvd, kl, agreement = (totals[:-1] / totals[-1]).tolist()
        intervals = list(_RANGES)
        if words > 1:
            resampled = self._resamples @ sums
            resampled = resampled[resampled[:, -1] > 0]
            ends = np.quantile(resampled[:, :-1] / resampled[:, -1:], [0.025, 0.975], axis=0)
            intervals = list(zip(*ends.tolist(), strict=True))
        return ProbabilisticFidelity(
            tvd, intervals[0], kl, intervals[1], agreement, intervals[2], int(totals[-1]), words
        )


def _likeliest(rows: Rows) -> Rows:
    return np.asarray(rows >= rows.max(axis=1, keepdims=True) - _TIE, np.float64)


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
    test = PrefixTree(oracle, words.paths["test"])
    unseen = ~oracle.seen[test.nodes] & ~np.isin(test.nodes, validation.nodes)
    exam = PrefixExam(test, unseen, seed=0)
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
    result = ProbabilisticResult(
        automaton=chosen.automaton,
        fidelity=chosen.fidelity,
        ngram=chosen.ngram,
        ngram_order=chosen.ngram_order,
        unigram=exam.fidelity(training.unigram()),
        frontier=tuple(frontier.values()),
        outside=float(oracle.outside[test.nodes][test.visits].mean()),
        stop_reason=reason,
        test_source=words.test_source,
        notes=tuple(notes),
    )
    return replace(result, notes=(*warnings_of(result), *notes))


def closeness(
    automaton: ProbabilisticAutomaton, model: Model, words: Iterable[Sequence[str]]
) -> ProbabilisticFidelity:
    """Score any automaton on the prefixes of the words, as far as the model allows each."""
    oracle = PrefixOracle(model, Codec(automaton.alphabet), Budget())
    codes = encoded(oracle, words, "words")
    if oracle.longest is not None and max(map(len, codes)) > oracle.longest:
        raise ExtractionError(
            f"Some words are longer than the {oracle.longest} symbols that the model can take. "
            "Leave them out."
        )
    with forgetting(model):
        oracle.start()
        oracle.follow(codes)
    paths = (oracle.find([code[:n] for n in range(len(code) + 1)]) for code in codes)
    test = PrefixTree(oracle, [path[path >= 0] for path in paths])
    machine = Machine(automaton.transitions.astype(np.intp), automaton.probabilities.copy())
    start_first = np.roll(np.arange(len(machine)), -automaton.start)
    return PrefixExam(test, np.zeros(len(test), bool), 0).fidelity(machine.keeping(start_first))
