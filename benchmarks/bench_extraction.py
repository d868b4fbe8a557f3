"""lstar-extract beside AALpy's KV: `python -m benchmarks.bench_extraction [SECTION]...`.

The sections are memory, queries, rare, equal, sooner and capped. They take about ten minutes, on
one thread. The section release runs only when named, and takes about forty. SECTION:NETWORK runs a
section on one network: bert, chance, gru, wide or long.
"""

import sys
from collections.abc import Iterable
from importlib.metadata import version

from benchmarks import extraction_automata as automata
from benchmarks import extraction_rare
from lstar_extract import extract

_SECTIONS = ("memory", "queries", "rare", "equal", "sooner", "capped")
_NETWORKS = ("bert", "chance", "gru", "wide", "long")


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
        "Generated regular languages over 4 symbols whose members or non-members are rare, with "
        f"every default but a time limit of {extraction_rare.SECONDS:g} seconds.",
        ["family", "languages", "most states", "exact", "longest run, seconds"],
        extraction_rare.rows(),
    )


def _networks(section: str, chosen: str) -> None:
    # Imported here, so that the process whose memory is measured holds no torch.
    import torch

    from benchmarks import extraction_networks as networks

    torch.set_num_threads(1)
    names = [chosen] if chosen else _NETWORKS if section in ("equal", "release") else _NETWORKS[:3]
    races, short = map(networks.race, names), networks.EQUAL_TIME
    if section == "release":
        from benchmarks import extraction_release as release

        with release.released() as old:
            print_table(
                f"`auto` with {release.QUERIES:,} queries, now and at commit {release.COMMIT}. "
                "Cells: errors on the words that neither asked (states), for the frontier's best "
                "automaton within the cap and for the chosen one.",
                ["network", "cap", "words", "old best", "best", "change", "old choice", "choice"],
                (row for race in races for row in release.rows(race, old)),
            )
    elif section == "equal":
        print_table(
            f"{short:g} seconds each, on networks that have not learned their language. Both learn "
            "from the same words, their prefixes and splices of them, and choose their automaton "
            "on validation words. Cells: fidelity on words that none of the three asked "
            "(95% interval), states. Our "
            "time covers everything; AALpy's omits running, choosing and scoring hypotheses.",
            ["network", "accuracy", "words", "majority", "auto", "AALpy, own", "AALpy, whole-word"],
            map(networks.equal_time, races),
        )
    elif section == "sooner":
        print_table(
            f"AALpy for {networks.LONG_RUN:g} seconds, or until it converges, with its better "
            f"cache; and the first time limit of {networks.LADDER} at which `auto` is as "
            "faithful.",
            ["network", "words", "time", "AALpy", "time limit", "auto", "sooner"],
            map(networks.sooner, races),
        )
    else:
        print_table(
            f"At most {networks.CAP} states: `auto` in {short:g} seconds, and the best such "
            "hypothesis of AALpy's long run.",
            ["network", "words", "auto", "AALpy"],
            map(networks.capped, races),
        )


def main(arguments: list[str]) -> int:
    wanted = [argument.partition(":")[::2] for argument in arguments or _SECTIONS]
    if any(
        name not in (*_SECTIONS, "release") or network not in ("", *_NETWORKS)
        for name, network in wanted
    ):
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
            _networks(name, network)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
