"""`verify` beside plain sampling, and machines with memory beside finite automata.

`python -m benchmarks.bench_audit [faults] [networks] [memory]` takes about ten minutes.
"""

import sys
import time
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks.bench_extraction import print_table
from benchmarks.extraction_models import recurrent_network
from benchmarks.planted_faults import KINDS, Fault, Function
from dfa_core import DFA, Word
from icl_data import MEMORY_LANGUAGES, language, make_words, memory_language
from lstar_extract import evaluate, extract, verify

QUERIES, FAULTS, SLACK, LONGEST = 50_000, 25, 2, 128
SECONDS, SEEDS, NOISE = 15.0, 3, 0.02


def sampled(model: Callable[..., Any], truth: Function, alphabet: Word) -> int | None:
    """The length of the shortest error among as many uniform words as `verify` may ask."""
    rng, symbols = np.random.default_rng(0), np.array(alphabet, object)
    lengths = np.sort(rng.integers(LONGEST + 1, size=QUERIES))
    for some in np.array_split(lengths, 50):
        words = [tuple(symbols[rng.integers(len(symbols), size=size)]) for size in some]
        if len(wrong := np.flatnonzero(np.not_equal(model(words), truth(words)))):
            return len(words[wrong[0]])
    return None


def searched(model: Callable[..., Any], specification: Any, alphabet: Word) -> int | None:
    verdict = verify(model, specification, alphabet, max_queries=QUERIES, time_limit=None)
    return len(verdict.counterexamples[0].word) if verdict.counterexamples else None


def _both(fault: Fault) -> tuple[int | None, int | None]:
    given = fault.specification
    truth: Any = given.outputs if isinstance(given, DFA) else given
    return searched(fault.model, given, fault.alphabet), sampled(fault.model, truth, fault.alphabet)


def faults() -> Iterator[list[str]]:
    for name, kind in KINDS.items():
        cases = [kind(seed) for seed in range(FAULTS)]
        shortest = [case.shortest for case in cases]
        cells = [name, f"{min(shortest)} to {max(shortest)}"]
        for found in zip(*map(_both, cases), strict=True):
            excess = [n - least for n, least in zip(found, shortest, strict=True) if n is not None]
            cells += str(len(excess)), str(sum(more <= SLACK for more in excess))
        yield cells


def networks() -> Iterator[list[str]]:
    for name in "dyck-1", "dyck-2", "anbn", "tomita-3", "tomita-7", "d4":
        truth: Any
        if name in MEMORY_LANGUAGES:
            own = memory_language(name)
            truth, words = own.automaton, list(map(tuple, own.words(6000, range(1, 41))))
        else:
            truth, words = language(name), list(make_words(name).train.words)
        for cell in nn.LSTM, nn.GRU:
            model, _ = recurrent_network(cell, truth.alphabet, words, truth.outputs(words), 1000)
            accuracy = evaluate(truth, model, filter(None, words)).rate
            # The network has no answer of its own for the empty word.
            spec = lambda ws, t=truth: [y or not w for w, y in zip(ws, t.outputs(ws), strict=True)]  # noqa: E731
            found = (search(model, spec, truth.alphabet) for search in (searched, sampled))
            yield [name, cell.__name__, f"{accuracy:.2%}", *(str(n or "none") for n in found)]


def _noisy(truth: Callable[..., Any], share: float) -> Function:
    def model(words: list[Word]) -> list[bool]:
        flips = (zlib.crc32(" ".join(word).encode()) % 10_000 < share * 10_000 for word in words)
        return [label != flip for label, flip in zip(truth(words), flips, strict=True)]

    return model


def accuracy(automaton: Any, words: list[str]) -> float:
    """Every second word is a member. Repeats count, or aⁿbⁿ would have hardly any."""
    return float(np.mean(automaton.accepts_many(words) == (np.arange(len(words)) % 2 == 0)))


def memory() -> Iterator[list[str]]:
    for name, share in ((name, share) for name in MEMORY_LANGUAGES for share in (0, NOISE)):
        own, states, rates, seconds = memory_language(name), [], [], []
        truth, far = own.automaton, own.words(2000, range(361, 401), seed=100)
        run = partial(extract, _noisy(truth.outputs, share), truth.alphabet, time_limit=SECONDS)
        for seed in range(SEEDS):
            words, began = own.words(3000, range(1, 41), seed=10 + seed), time.process_time()
            found = run(words=words, memory=True, seed=seed).automaton
            seconds.append(time.process_time() - began)
            states.append(found.num_states)
            rates.append(accuracy(found, far))
        plain = run(words=words).automaton
        ours = str(max(states)), f"{min(rates):.1%}", f"{max(seconds):.1f}"
        finite = f"{plain.num_states:,}", f"{accuracy(plain, far):.1%}"
        yield [name, f"{share:.0%}", *ours, *finite]


_SECTIONS = {
    "faults": (
        f"{FAULTS} planted faults of each kind, with {QUERIES:,} queries and words of up to "
        f"{LONGEST} symbols. Short means at most {SLACK} symbols longer than the shortest error.",
        ["fault", "shortest error", "verify finds", "short", "sampling finds", "short"],
        faults,
    ),
    "networks": (
        "Recurrent networks of width 32 after 1,000 steps. Cells: the shortest error found.",
        ["language", "network", "training accuracy", "verify", "sampling"],
        networks,
    ),
    "memory": (
        f"3,000 words of up to 40 symbols, a limit of {SECONDS:g} s, and the worst of {SEEDS} "
        "seeds. Accuracy is on balanced words of about 400 symbols. The finite one has one seed.",
        ["language", "noise", "states", "accuracy", "CPU seconds", "finite states", "accuracy"],
        memory,
    ),
}


def main(names: list[str]) -> None:
    if not set(names) <= _SECTIONS.keys():
        sys.exit(__doc__)
    torch.set_num_threads(1)
    # numba compiles once for each install, and that is not what is timed.
    extract(
        _noisy(memory_language("anbn").automaton.outputs, NOISE),
        "ab",
        memory=True,
        max_queries=20_000,
    )
    for method, header, rows in map(_SECTIONS.__getitem__, names or _SECTIONS):
        print_table(method, header, rows())


if __name__ == "__main__":
    main(sys.argv[1:])
