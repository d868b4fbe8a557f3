"""`extract_probabilistic`: `python -m benchmarks.bench_probabilistic [exact] [size] [speed]`.

The three sections take about eight minutes on one thread.
"""

import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from benchmarks.bench_extraction import print_table
from benchmarks.language_models import TARGETS, Subject, hidden_markov, networks
from benchmarks.weighted_lstar import Floats, WeightedLStar
from dfa_core import ProbabilisticAutomaton, Word
from lstar_extract import ProbabilisticResult, extract_probabilistic

# Other seeds than the tests use, or than the search was tuned on.
_SEEDS = (1000, 1001, 1002)
_KINDS: dict[str, dict[str, float]] = {
    "a distribution for each state": {},
    "2 distributions in all": {"kinds": 2},
    "4 of 5 symbols impossible, 5 distributions": {"kinds": 5, "possible": 0.2},
    "ends once in 100,000 steps, 10 distributions": {"kinds": 10, "end": 1e-5},
}
_STATES, _QUERIES, _FEW_QUERIES = 50, 100_000, 5000
_PATIENCE = 20


def _extracted(model: Any, alphabet: Word, queries: int, most: int | None) -> ProbabilisticResult:
    return extract_probabilistic(
        model, alphabet, max_queries=queries, max_states=most, time_limit=None
    )


def _exact() -> Iterator[list[str]]:
    for name, settings in _KINDS.items():
        targets = [TARGETS["random_automaton"](100, 20, seed, **settings) for seed in _SEEDS]
        results = [_extracted(t.next_probabilities, t.alphabet, _QUERIES, None) for t in targets]
        pairs = zip(results, targets, strict=True)
        right = sum(result.automaton.num_states == target.num_states for result, target in pairs)
        yield [
            name,
            f"{right} of {len(targets)}",
            f"{max(result.fidelity.tvd for result in results):.0e}",
            f"{max(result.queries for result in results):,}",
            f"{max(result.seconds for result in results):.1f}",
        ]


def _subjects(seed: int) -> list[Subject]:
    return [*hidden_markov(seed), *networks(seed)]


def _size(subjects: list[list[Subject]]) -> Iterator[list[str]]:
    ratios = []
    for same in zip(*subjects, strict=True):
        last = [_extracted(s.model, s.alphabet, _QUERIES, _STATES).frontier[-1] for s in same]
        ours, ngram = np.array([(entry.fidelity.tvd, entry.ngram.tvd) for entry in last]).T
        ratios.append(ours / ngram)
        figures = f"{ours.mean():.4f}", f"{ngram.mean():.4f}", f"{ratios[-1].mean():.2f}"
        yield [same[0].name, *figures, f"{ratios[-1].max():.2f}"]
    yield ["all", "", "", f"{np.mean(ratios):.2f}", f"{np.max(ratios):.2f}"]


def _speed(subjects: list[Subject]) -> Iterator[list[str]]:
    for subject in subjects:
        result = _extracted(subject.model, subject.alphabet, _FEW_QUERIES, _STATES)
        prefixes = _fresh_prefixes(subject)
        truth = subject.model(prefixes)
        goal = _tvd(result.automaton, prefixes, truth)
        limit = _PATIENCE * result.seconds
        arrived, states, ended = _peer(subject, prefixes, truth, goal, limit)
        yield [
            subject.name,
            f"{goal:.4f}",
            f"{result.automaton.num_states}",
            f"{result.seconds:.2f}",
            *(
                f"over {_PATIENCE}x" if seconds >= limit else f"{seconds / result.seconds:.2g}x"
                for seconds in (ended, arrived)
            ),
            f"{states:,}" if states else "",
        ]


def _fresh_prefixes(subject: Subject) -> list[Word]:
    rng, prefixes = np.random.default_rng(1), []
    for _ in range(200):
        word: Word = ()
        while len(word) <= 100:
            prefixes.append(word)
            column = int(np.searchsorted(subject.one(word).cumsum(), rng.random()))
            if column >= len(subject.alphabet):
                break
            word += (subject.alphabet[column],)
    return prefixes


def _tvd(automaton: ProbabilisticAutomaton, prefixes: list[Word], truth: Floats) -> float:
    return float(np.abs(automaton.next_probabilities(prefixes) - truth).sum(axis=1).mean() / 2)


def _peer(
    subject: Subject, prefixes: list[Word], truth: Floats, goal: float, limit: float
) -> tuple[float, int, float]:
    """The peer's least seconds to a hypothesis that reaches the goal, that one's states, and its
    least seconds to end by itself with such a hypothesis. Each is the best over the tolerances.
    """
    arrived, ended, started, allowed = (limit, 0), limit, 0.0, limit

    def ask(word: Word) -> Floats:
        if time.perf_counter() - started > allowed:
            raise TimeoutError
        return subject.one(word)

    for factor in 8, 6, 4, 3, 2, 1.4:
        started, reached = time.perf_counter(), False
        try:
            for automaton in WeightedLStar(ask, subject.alphabet, factor * goal).hypotheses():
                now = time.perf_counter()
                if reached := _tvd(automaton, prefixes, truth) <= goal:
                    arrived = min(arrived, (now - started, automaton.num_states))
                started += time.perf_counter() - now
        except TimeoutError:  # a smaller tolerance would not end sooner
            allowed = arrived[0]
            continue
        if reached:
            ended = allowed = min(ended, time.perf_counter() - started)
    return *arrived, ended


def main(sections: list[str]) -> None:
    torch.set_num_threads(1)
    warm = TARGETS["HiddenMarkov"](3, 2, 0)
    _extracted(warm, warm.alphabet, 500, 4)
    if "exact" in sections:
        print_table(
            "Random automata of 100 states and 20 symbols, on 3 seeds. The figures are the worst.",
            ["target", "right size", "TVD", "queries", "seconds"],
            _exact(),
        )
    subjects = [_subjects(_SEEDS[0])] if {"size", "speed"} & {*sections} else []
    if "size" in sections:
        print_table(
            f"Mean TVD at {_STATES} states and {_QUERIES:,} queries, on 3 seeds, beside the best "
            "n-gram with as many contexts.",
            ["model", "automaton", "n-gram", "mean ratio", "worst ratio"],
            _size([*subjects, *map(_subjects, _SEEDS[1:])]),
        )
    if "speed" in sections:
        print_table(
            f"A whole extraction of {_FEW_QUERIES:,} queries, and the time that weighted L* "
            "takes for its TVD on fresh words, as a ratio. L* has any size and the best of 6 "
            "tolerances. It runs until it passes its own check, or is stopped on arrival.",
            ["model", "TVD", "states", "seconds", "L*, to its end", "L*, stopped", "its states"],
            _speed(subjects[0]),
        )


if __name__ == "__main__":
    main(sys.argv[1:] or ["exact", "size", "speed"])
