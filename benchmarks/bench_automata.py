"""dfa-core beside automata-lib, on the same automata and words, with the answers compared."""

import gc
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, TypeVar

import numpy as np
from automata.fa.dfa import DFA as PeerDFA

from dfa_core import DFA, AutomatonError, ProbabilisticAutomaton, to_svg

T = TypeVar("T")
REPEATS = 3
SIZE = 100_000

# The peak is read from /proc, since getrusage would also count the parent's memory before exec.
MILLION = """
import pathlib, re, time, numpy as np
from dfa_core import DFA
n, rng = 1_000_000, np.random.default_rng(0)
chain = np.minimum(np.arange(n) + 1, n - 1)[:, None].repeat(2, axis=1)
dfa = DFA("ab", {arguments})
began = time.perf_counter()
dfa.minimize()
seconds, status = time.perf_counter() - began, pathlib.Path("/proc/self/status")
peak = re.search(r"VmHWM:\\s*(\\d+)", status.read_text()) if status.exists() else None
print(f"{{seconds:.2f}} s, peak", f"{{int(peak[1]) / 1024:.0f}} MiB" if peak else "not measured")
"""
IMPORT = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"


def best(action: Callable[[], T]) -> tuple[float, T]:
    """The shortest of a few runs, with the garbage collector off as in timeit."""
    times = []
    for _ in range(REPEATS):
        gc.collect()
        gc.disable()
        began = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - began)
        gc.enable()
    return min(times), result


def python(code: str) -> str:
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def random_dfa(states: int, alphabet: str) -> DFA:
    rng = np.random.default_rng(0)
    table = rng.integers(states, size=(states, len(alphabet)))
    return DFA(alphabet, table, rng.random(states) < 0.5)


def chain_dfa(states: int) -> DFA:
    """Words of at least `states - 1` symbols: the worst case for refinement in rounds."""
    return DFA("ab", [[min(state + 1, states - 1)] * 2 for state in range(states)], [states - 1])


def peer_of(dfa: DFA) -> Any:
    rows = (dict(zip(dfa.alphabet, row, strict=True)) for row in dfa.transitions.tolist())
    return PeerDFA(
        states=set(range(dfa.num_states)),
        input_symbols=set(dfa.alphabet),
        transitions=dict(enumerate(rows)),
        initial_state=dfa.start,
        final_states=set(dfa.accepting),
    )


def compare(case: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    (our_time, our_answer), (their_time, their_answer) = best(ours), best(theirs)
    if our_answer != their_answer:
        raise SystemExit(f"The libraries disagree on: {case}")
    row(case, our_time, their_time)


def row(case: str, ours: float, theirs: float) -> None:
    print(f"| {case} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.1f}x |", flush=True)


def minimise(case: str, dfa: DFA) -> None:
    peer = peer_of(dfa)
    compare(case, lambda: dfa.minimize().num_states, lambda: len(peer.minify().states))


def run_words(states: int, as_tuples: bool) -> None:
    dfa, rng = random_dfa(states, "ab"), np.random.default_rng(1)
    letters = rng.integers(ord("a"), ord("c"), size=(SIZE, 100), dtype=np.uint8)
    lengths = rng.integers(101, size=SIZE)
    texts = [line[:n].tobytes().decode() for line, n in zip(letters, lengths, strict=True)]
    words, peer = [tuple(text) if as_tuples else text for text in texts], peer_of(dfa)
    compare(
        f"Run {SIZE:,} words ({'tuples' if as_tuples else 'strings'}) on {states:,} states",
        lambda: dfa.accepts_many(words).tolist(),
        lambda: [peer.accepts_input(word) for word in words],
    )


def minimise_probabilistic(states: int, symbols: int, tolerance: float) -> float:
    rng = np.random.default_rng(0)
    automaton = ProbabilisticAutomaton(
        map(str, range(symbols)),
        rng.integers(states, size=(states, symbols)),
        rng.dirichlet(np.ones(symbols + 1), states),
    )
    return best(lambda: automaton.minimize(tolerance))[0]


def refuse_blow_up() -> None:
    try:
        DFA.from_regex("[ab]*a[ab]{40}")
    except AutomatonError:
        return
    raise SystemExit("A DFA of 2^41 states was not refused.")


def main() -> None:
    print(
        f"dfa-core {version('dfa-core')} beside automata-lib {version('automata-lib')}, on one "
        f"thread. Each time is the best of {REPEATS}, without building the inputs, and the answers "
        "are checked to agree. Automata have 2 symbols; words have 0 to 100.\n"
    )
    print("| case | dfa-core (s) | automata-lib (s) | speed-up |\n|---|---|---|---|")
    minimise(f"Minimise a random DFA of {SIZE:,} states", random_dfa(SIZE, "ab"))
    minimise(f"Minimise a chain of {SIZE:,} states", chain_dfa(SIZE))
    for states, as_tuples in (100, False), (100, True), (SIZE, False):
        run_words(states, as_tuples)
    ours, theirs = (
        min(float(python(IMPORT.format(module))) for _ in range(REPEATS))
        for module in ("dfa_core", "automata.fa.dfa")
    )
    row("Import, in a fresh process", ours, theirs)

    print(
        "\n| minimise a random probabilistic automaton | 10,000 states (s) | 100,000 states (s) "
        "| ratio |\n|---|---|---|---|"
    )
    for symbols, tolerance in (10, 1e-12), (2, 0.001), (10, 0.01):
        small, large = (minimise_probabilistic(n, symbols, tolerance) for n in (SIZE // 10, SIZE))
        case = f"{symbols} symbols, tolerance {tolerance:g}"
        print(f"| {case} | {small:.3f} | {large:.3f} | {large / small:.1f} |", flush=True)

    print("\n| dfa-core alone | result |\n|---|---|")
    for kind, arguments in (
        ("random", "rng.integers(n, size=(n, 2)), rng.random(n) < 0.5"),
        ("chained", "chain, [n - 1]"),
    ):
        result = python(MILLION.format(arguments=arguments))
        print(f"| Minimise 1,000,000 {kind} states (one run, whole process) | {result} |")
    dense = random_dfa(200, "abcdefghijklmnop")
    print(f"| Draw 200 random states with 16 symbols | {best(lambda: to_svg(dense))[0]:.2f} s |")
    print(f"| Refuse `[ab]*a[ab]{{40}}`, with 2^41 states | {best(refuse_blow_up)[0]:.2f} s |")


if __name__ == "__main__":
    main()
