"""The extraction benchmark's runs on random automata: queries and memory."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks import extraction_peer as peer
from dfa_core import DFA, Word
from lstar_extract import Direct, GivenWords, RandomWp, extract

ALPHABET = ("0", "1")


def random_dfa(states: int, seed: int) -> DFA:
    """A uniformly random table, drawn until its minimal automaton has exactly this size."""
    rng = np.random.default_rng(seed)
    # About 80% of a random binary table's states are reachable.
    drawn = round(states / 0.7968)
    while True:
        table, accepting = rng.integers(drawn, size=(drawn, 2)), rng.random(drawn) < 0.5
        if (dfa := DFA(ALPHABET, table, accepting).minimize()).num_states == states:
            return dfa


def _random_words(count: int, seed: int) -> list[Word]:
    rng = np.random.default_rng(seed)
    words = (rng.choice(ALPHABET, size).tolist() for size in rng.integers(1, 31, count))
    return list(dict.fromkeys(map(tuple, words)))


def _exact(found: object, truth: DFA) -> str:
    return "yes" if isinstance(found, DFA) and truth.distinguishing_word(found) is None else "no"


def queries(seed: int) -> list[str]:
    truth, words = random_dfa(1000, seed), _random_words(2000, seed)
    started = time.monotonic()
    method = Direct(checks=[GivenWords(prefixes=False), RandomWp()])
    ours = extract(truth.outputs, ALPHABET, words=words, method=method, time_limit=None)
    cells = [f"{ours.queries:,}, {_exact(ours.automaton, truth)}, {time.monotonic() - started:.1f}"]
    rows, accepts = truth.transitions.tolist(), truth.labels

    def label_prefixes(word: Word) -> list[bool]:
        state = truth.start
        return [accepts[state := rows[state][symbol == "1"]] for symbol in word]

    subject = peer.Subject(lambda w: label_prefixes(w)[-1] if w else accepts[0], label_prefixes)
    given = [word for word in words if word not in ours.test_labels]
    for own_cache in True, False:
        trace = peer.learn(subject, ALPHABET, peer.random_wp(given, seed), own_cache=own_cache)
        found = _exact(trace.hypotheses[-1], truth)
        cells.append(f"{len(trace.asked):,}, {found}, {trace.seconds:.1f}")
    return [str(seed), *cells]


def memory() -> list[str]:
    # A process of its own, so that the peak is this run's alone.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_large_run).result()


def _large_run() -> list[str]:
    truth = random_dfa(5000, seed=0)
    method = Direct(checks=[GivenWords(), RandomWp(count=7_000_000, mean_steps=12)])
    result = extract(truth.outputs, ALPHABET, method=method, time_limit=None)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return [
        f"{result.automaton.num_states:,}",
        _exact(result.automaton, truth),
        f"{result.queries:,}",
        f"{peak / 1e9:.2f}",
        f"{result.seconds:.0f}",
    ]
