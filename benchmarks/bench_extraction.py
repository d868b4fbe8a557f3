"""lstar-extract beside AALpy's KV: `python -m benchmarks.bench_extraction [SECTION]...`.

The sections are memory, queries, rare and networks, which runs the three tables on networks. They
take about twenty minutes, on one thread. networks:gru,large runs only the networks named.
"""

import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version

from benchmarks import extraction_automata as automata
from benchmarks import extraction_rare
from lstar_extract import extract

_SECTIONS = ("memory", "queries", "rare", "networks")


def print_table(method: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n{method}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def _memory() -> None:
    print_table(
        "A random DFA of 5,000 states, checked with 7 million random Wp tests. The peak is the "
        "whole process's resident memory.",
        ["states", "exact", "queries", "peak GB", "seconds"],
        [automata.memory()],
    )


def _queries() -> None:
    print_table(
        "Random minimal DFAs of 1,000 states over 2 symbols. Both check the same words, then the "
        "same number of random Wp tests. Cells: words labelled by the black box (ours includes its "
        "test words), whether the result is exact, seconds. AALpy's own cache needs the label of "
        "every prefix; a whole-word cache in its place spares it that.",
        ["seed", "lstar-extract", "AALpy, own cache", "AALpy, whole-word cache"],
        map(automata.queries, range(2)),
    )


def _rare() -> None:
    print_table(
        "Generated regular languages over 2, 4 and 8 symbols that random words hardly show, with "
        f"every default but a budget of {extraction_rare.QUERIES:,} queries in place of time.",
        ["family", "languages", "most states", "exact", "median queries"],
        extraction_rare.rows(),
    )


def _networks(chosen: str) -> None:
    # Imported here, so that the process whose memory is measured holds no torch.
    import torch

    from benchmarks import extraction_networks as networks
    from benchmarks.extraction_models import NETWORKS

    torch.set_num_threads(1)
    names, race = chosen.split(",") if chosen else list(NETWORKS), cache(networks.Race)
    if unknown := [name for name in names if name not in NETWORKS]:
        sys.exit(f"No network {unknown[0]!r}. There are: {', '.join(NETWORKS)}.")
    print_table(
        f"AALpy with its better cache, for {networks.SHORT_RUN:g} seconds, and for "
        f"{networks.LONG_RUN:g} or until it converges. `auto` gets a fifth of the longer time, "
        f"with {len(networks.SEEDS)} seeds. Cells: fidelity (95% interval), states. Our time "
        "covers everything; AALpy's omits running, choosing and scoring hypotheses.",
        [
            *("network", "accuracy", "words", "unasked", "majority", "cache", "AALpy, short"),
            *("time", "AALpy", "auto, mean", *(f"seed {seed}" for seed in networks.SEEDS)),
        ],
        ([name, *race(name).in_a_fifth()] for name in names),
    )
    print_table(
        "The same runs of `auto`. Cells: the errors (states) of the returned automaton, and of "
        "the frontier's entry that does best on these test words.",
        ["network", *(f"seed {seed}" for seed in networks.SEEDS)],
        ([name, *race(name).price()] for name in names),
    )
    print_table(
        f"At most {networks.CAP} states: `auto` in {networks.SHORT_RUN:g} seconds, and the best "
        "such hypothesis of AALpy's long run.",
        ["network", "auto", "AALpy"],
        ([name, *race(name).capped()] for name in names),
    )


def main(arguments: list[str]) -> int:
    wanted = [argument.partition(":")[::2] for argument in arguments or _SECTIONS]
    if any(name not in _SECTIONS for name, _ in wanted):
        print(__doc__, file=sys.stderr)
        return 2
    print(f"lstar-extract {version('lstar-extract')} beside AALpy {version('aalpy')}, one thread.")
    for name, network in wanted:
        if name == "memory":
            _memory()
            continue
        # numba compiles once for each install, and that is not what is timed.
        extract(lambda words: ["a" in word for word in words], "ab", max_queries=1000)
        if name == "queries":
            _queries()
        elif name == "rare":
            _rare()
        else:
            _networks(network)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
