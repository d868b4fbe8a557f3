"""lstar-extract beside AALpy's KV: `python -m benchmarks.bench_extraction [SECTION]...`.

The sections are memory, queries, equal, sooner and capped. All of them take about eight minutes,
on one thread. SECTION:NETWORK runs a section on one network: bert, chance, gru, wide or long.
"""

import sys
from collections.abc import Iterable
from importlib.metadata import version

from benchmarks import extraction_automata as automata

_SECTIONS = ("memory", "queries", "equal", "sooner", "capped")
_NETWORKS = ("bert", "chance", "gru", "wide", "long")


def _table(method: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n{method}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def _memory() -> None:
    _table(
        "A random DFA of 5,000 states, checked with 7 million random Wp tests. The peak is the "
        "whole process's resident memory.",
        ["states", "exact", "queries", "peak GB", "seconds"],
        [automata.memory()],
    )


def _queries() -> None:
    _table(
        "Random minimal DFAs of 1,000 states over 2 symbols. Both check the same words, then the "
        "same number of random Wp tests. Cells: words labelled by the black box (ours includes its "
        "test words), whether the result is exact, seconds. AALpy's own cache needs the label of "
        "every prefix; a whole-word cache in its place spares it that.",
        ["seed", "lstar-extract", "AALpy, own cache", "AALpy, whole-word cache"],
        map(automata.queries, range(2)),
    )


def _networks(section: str, chosen: str) -> None:
    # Imported here, so that the process whose memory is measured holds no torch.
    import torch

    from benchmarks import extraction_networks as networks

    torch.set_num_threads(1)
    names = [chosen] if chosen else _NETWORKS if section == "equal" else _NETWORKS[:3]
    races, short = map(networks.race, names), networks.EQUAL_TIME
    if section == "equal":
        _table(
            f"{short:g} seconds each, on networks that have not learned their language. Both learn "
            "from the same words, their prefixes and splices of them, and choose their hypothesis "
            "on a fifth of the words. Cells: fidelity on other words (95% interval), states. Our "
            "time covers everything; AALpy's omits running, choosing and scoring hypotheses.",
            ["network", "accuracy", "majority", "auto", "AALpy, own cache", "AALpy, whole-word"],
            map(networks.equal_time, races),
        )
    elif section == "sooner":
        _table(
            f"AALpy for {networks.LONG_RUN:g} seconds, or until it converges, with its better "
            f"cache; and the first time limit of {networks.LADDER} at which `auto` is as "
            "faithful.",
            ["network", "time", "AALpy", "time limit", "auto", "sooner"],
            map(networks.sooner, races),
        )
    else:
        _table(
            f"At most {networks.CAP} states: `auto` in {short:g} seconds, and the best such "
            "hypothesis of AALpy's long run.",
            ["network", "auto", "AALpy"],
            map(networks.capped, races),
        )


def main(arguments: list[str]) -> int:
    wanted = [argument.partition(":")[::2] for argument in arguments or _SECTIONS]
    if any(name not in _SECTIONS or network not in ("", *_NETWORKS) for name, network in wanted):
        print(__doc__, file=sys.stderr)
        return 2
    print(f"lstar-extract {version('lstar-extract')} beside AALpy {version('aalpy')}, one thread.")
    for name, network in wanted:
        if name == "memory":
            _memory()
        elif name == "queries":
            _queries()
        else:
            _networks(name, network)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
