"""icl-data beside plain Python generators, and beside the training that it feeds."""

import random
import time
from collections.abc import Callable

import torch

from icl_data import balanced_words, formal_task, language, make_trajectories
from seq_models import Run, Stage, build_model, train

_STATES = _ACTIONS = 5
_SEPARATOR, _QUERY, _PAD = 10, 11, 12
_LENGTHS = (*range(8, 16), 20)
_PER_CLASS = 50
_REPEATS = 3


def plain_table(rng: random.Random) -> tuple[tuple[int, ...], ...]:
    table = [rng.choices(range(_STATES), k=_ACTIONS) for _ in range(_STATES)]
    unused = {0: rng.sample(range(_ACTIONS), _ACTIONS)}
    for child in rng.sample(range(1, _STATES), _STATES - 1):
        parent = rng.choice([state for state, actions in unused.items() if actions])
        table[parent][unused[parent].pop()] = child
        unused[child] = rng.sample(range(_ACTIONS), _ACTIONS)
    return tuple(map(tuple, table))


def plain_trajectories(count: int) -> list[tuple[list[int], range, list[int]]]:
    """5S5A samples of distinct automata: padded tokens, positions and targets, as lists."""
    rng = random.Random(0)
    tables: set[tuple[tuple[int, ...], ...]] = set()
    while len(tables) < count:
        tables.add(plain_table(rng))
    samples = []
    for table in tables:
        tokens = []
        walks = [(s, rng.randint(72, 108), [_SEPARATOR]) for s in rng.sample(range(_STATES), 3)]
        walks[-1][2].append(_QUERY)
        for state, steps, ending in [*walks, (rng.randrange(_STATES), 100, [])]:
            tokens.append(state)
            for action in rng.choices(range(_ACTIONS), k=steps):
                state = table[state][action]
                tokens += (_STATES + action, state)
            tokens += ending
        samples.append((tokens, range(len(tokens) - 200, len(tokens), 2), tokens[-199::2]))
    width = max(len(tokens) for tokens, _, _ in samples)
    for tokens, _, _ in samples:
        tokens += [_PAD] * (width - len(tokens))
    return samples


def words_by_rejection(name: str) -> list[str]:
    """Distinct members and non-members of each length, by drawing words until enough are found."""
    dfa, rng = language(name), random.Random(0)
    table, labels = dfa.transitions.tolist(), dfa.labels
    words: list[str] = []
    for length in _LENGTHS:
        found: tuple[set[str], set[str]] = set(), set()
        while min(map(len, found)) < _PER_CLASS:
            word, state = f"{rng.getrandbits(length):0{length}b}", dfa.start
            for bit in word:
                state = table[state][bit == "1"]
            if len(found[labels[state]]) < _PER_CLASS:
                found[labels[state]].add(word)
        words += found[0] | found[1]
    return words


def report(job: str, peer: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    best = [float("inf")] * 2
    for _ in range(_REPEATS):
        for side, call in enumerate((ours, theirs)):
            start = time.perf_counter()
            call()
            best[side] = min(best[side], time.perf_counter() - start)
    print(f"| {job} | {best[0]:.3f} | {peer} | {best[1]:.3f} | {best[1] / best[0]:.1f}x |")


def report_words(name: str) -> None:
    report(
        f"{2 * _PER_CLASS * len(_LENGTHS)} balanced words of {name}",
        "rejection, plain Python",
        lambda: balanced_words(name, lengths=_LENGTHS, per_length=2 * _PER_CLASS, near_misses=0),
        lambda: words_by_rejection(name),
    )


def report_fresh(name: str, lengths: int | range, rows: int = 3200) -> None:
    """Against the cheapest model that the suite trains."""
    task = formal_task(name)
    data = task.sample(rows, lengths)
    stages = [Stage(data, data.subset([0]), max_epochs=1)]

    def lstm(seed: int) -> torch.nn.Module:
        tokens, classes = len(data.token_names), len(data.class_names)
        return build_model(
            "lstm-68k", vocab_size=tokens, num_classes=classes, layers=1, width=38, seed=seed
        )

    report(
        f"{rows:,} rows of {name}",
        "an epoch of a small LSTM on them",
        lambda: task.sample(rows, lengths),
        lambda: train(lstm, stages, [Run()], batch_size=32),
    )


def main() -> None:
    torch.set_num_threads(1)
    print(
        f"Seconds on one thread, best of {_REPEATS}, the two sides taking turns. Words have "
        "lengths 8 to 15 and 20, without near misses.\n"
    )
    print("| job | ours | peer | peer's time | ratio |\n|---|---|---|---|---|")
    report(
        "10,000 5S5A samples",
        "plain Python",
        lambda: make_trajectories("5S5A"),
        lambda: plain_trajectories(10_000),
    )
    report_words("tomita-4")
    report_words("tomita-7")
    for name in ("final-parity", "binary-multiplication", "dyck-2"):
        report_fresh(name, range(1, 41))
    report_fresh("flip-flop", 512, rows=640)
    report_fresh("mqar", 64, rows=640)


if __name__ == "__main__":
    main()
