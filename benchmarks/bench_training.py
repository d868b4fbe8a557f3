"""Training on the CPU against plain PyTorch, and the memory of training and long evaluation.

`python -m benchmarks.bench_training [MODEL]...` measures some of the models alone. The name
`decoder` stands for 18 runs with a user's mixer.
"""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks.plain_linear import plain_linear, plain_scan
from benchmarks.plain_models import (
    PlainRecurrent,
    PlainTransformer,
    plain_decoder,
    plain_step,
    update,
)
from examples.min_gru import MinGRU
from examples.pd_ssm import PDSSM
from icl_data import TrajectoryTask, make_trajectories, tracking_words
from seq_models import (
    MODEL_NAMES,
    LinearRecurrent,
    Progress,
    Run,
    Stage,
    build_model,
    evaluate,
    train,
)

BATCH, WARM_UP, STEPS = 24, 2, 10
LONG_QUERY, LONG_SAMPLES = 10_000, 4
USUAL_LENGTH = 767
CHUNKS = (8, 16, 32)
LINEAR = ("mamba2", "deltanet", "deltaproduct")

PEERS: dict[str, Callable[[], nn.Module]] = {
    "transformer-52k": PlainTransformer,
    "lstm-531k": PlainRecurrent,
    "lstm-68k": partial(PlainRecurrent, width=64, layers=2),
    "rnn-68k": partial(PlainRecurrent, width=128, layers=2, cell="rnn"),
    "gru": partial(PlainRecurrent, width=64, layers=2, cell="gru"),
}

RUNS = 18
MIXERS: dict[str, list[Any]] = {
    "minGRU, minGRU": [MinGRU, MinGRU],
    "minGRU, attention": [MinGRU, "attention"],
    "PD-SSM": [PDSSM],
}
# The mixers, the task and the width.
MIXER_CASES = [(name, "S3", 32) for name in MIXERS] + [(name, "5S5A", 64) for name in [*MIXERS][:2]]


class Enough(Exception):
    """Ends a training after the timed steps."""


def build(name: str, seed: int = 0, ngram_heads: int = 0) -> nn.Module:
    settings = {"ngram_heads": ngram_heads} if ngram_heads else {}
    return build_model(name, vocab_size=13, num_classes=5, seed=seed, **settings)


def median_step(stamps: list[float]) -> float:
    return statistics.median(np.diff(stamps[WARM_UP - 1 :]).tolist())


def ours(name: str) -> float:
    """Seconds a step, inside `train`. Validation follows, for the sake of its memory."""
    data = make_trajectories("5S5A")
    stamps: list[float] = []

    def progress(now: Progress) -> None:
        if now.steps_done:
            stamps.append(time.perf_counter())
        if now.steps_done == WARM_UP + STEPS:
            raise Enough

    with suppress(Enough):
        train(partial(build, name), [Stage(data.train, data.validation)], progress=progress)
    evaluate(build(name), data.validation.subset(slice(200)))
    return median_step(stamps)


def loop(model: nn.Module, *, takes_positions: bool) -> float:
    """Seconds a step of a user's own loop, each batch cut to its longest row."""
    torch.set_flush_denormal(True)
    np.empty(31 << 20, np.uint8)  # as the trainer does, so that glibc keeps freed memory
    data = make_trajectories("5S5A").train
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.0, fused=True)
    stamps = []
    for rows in np.arange((WARM_UP + STEPS) * BATCH).reshape(-1, BATCH):
        batch = data.tokens[rows, : data.lengths[rows].max()], data.positions[rows]
        (tokens, positions), targets = (
            map(torch.from_numpy, batch),
            torch.from_numpy(data.targets[rows]),
        )
        if takes_positions:
            update(model, optimizer, model(tokens, positions), targets)
        else:
            plain_step(model, optimizer, tokens, positions, targets)
        stamps.append(time.perf_counter())
    return median_step(stamps)


def own_loop(name: str) -> float:
    return loop(build(name), takes_positions=True)


def plain(name: str, chunk: int = 0) -> float:
    model = build(name)
    if isinstance(model, LinearRecurrent):
        peer = plain_linear(model.config, plain_scan(model.config, chunk))
        return loop(peer, takes_positions=False)
    return loop(PEERS[name](), takes_positions=False)


def mixer_data(task: str) -> tuple[Any, int, int, int]:
    """The rows, the numbers of tokens and of classes, and the steps of each run."""
    if task == "S3":
        return tracking_words("S3", count=20 * BATCH, length=40, seed=0), 7, 6, 20
    return make_trajectories(task, sizes=(4 * BATCH, 1, 1)).train, 13, 5, 4


def mixer_in_trainer(name: str, task: str, width: int) -> float:
    """Seconds for a step of all runs."""
    data, tokens, classes, _ = mixer_data(task)
    sizes = {"vocab_size": tokens, "num_classes": classes, "width": width, "mlp_width": width}
    stamps: dict[int, float] = {}
    train(
        lambda seed: build_model("decoder", mixers=MIXERS[name], seed=seed, **sizes),
        [Stage(data, data.subset(slice(2)), max_epochs=1)],
        [Run(seed=seed) for seed in range(RUNS)],
        progress=lambda now: stamps.update({now.steps_done: time.perf_counter()}),
    )
    return RUNS * float(np.median(np.diff([*stamps.values()]) / np.diff([*stamps])))


def mixer_in_loop(name: str, task: str, width: int) -> float:
    """The same for plain models, one run after another."""
    torch.set_flush_denormal(True)
    np.empty(31 << 20, np.uint8)
    (data, tokens, classes, steps), seconds = mixer_data(task), []
    arrays = [torch.tensor(a).long() for a in (data.tokens, data.positions, data.targets)]
    for _ in range(RUNS):
        model = plain_decoder(MIXERS[name], width, tokens, classes)
        optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.0, fused=True)
        for rows in np.arange(steps * BATCH).reshape(-1, BATCH):
            start, longest = time.perf_counter(), data.lengths[rows].max()
            plain_step(model, optimizer, arrays[0][rows, :longest], *(a[rows] for a in arrays[1:]))
            seconds.append(time.perf_counter() - start)
    return RUNS * statistics.median(seconds)


def step_memory(name: str, length: int, ngram_heads: int) -> float:
    """The MiB by which a forward and backward pass raises the process's peak."""
    model = build(name, ngram_heads=ngram_heads)
    tokens = torch.randint(13, (BATCH, length), generator=torch.Generator().manual_seed(0))
    model(tokens[:2, :32]).sum().backward()  # loads the kernels
    before = peak()
    model(tokens).sum().backward()
    return peak() - before


def long_evaluation(name: str) -> float:
    """Seconds a sample, teacher-forced."""
    task = TrajectoryTask.preset("5S5A", query_steps=LONG_QUERY)
    data, model = make_trajectories(task, sizes=(1, 1, LONG_SAMPLES)).test, build(name)
    evaluate(model, make_trajectories("5S5A", sizes=(1, 1, 1)).test)  # loads the kernels
    start = time.perf_counter()
    evaluate(model, data)
    return (time.perf_counter() - start) / LONG_SAMPLES


def peak() -> float:
    """In MiB."""
    most = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return most / (2**20 if sys.platform == "darwin" else 2**10)


def with_peak(work: Callable[..., float], *arguments: object) -> tuple[float, float]:
    return work(*arguments), peak()


def measure(work: Callable[..., float], *arguments: object) -> tuple[float, float]:
    """The work's answer and the peak MiB, in a process of its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(with_peak, work, *arguments).result()


def speed_table(names: list[str]) -> None:
    print(
        f"One run on {torch.get_num_threads()} threads, 5S5A batches of {BATCH}, float32, no "
        f"dropout: the median of {STEPS} steps (forward, backward, clipping, AdamW) after "
        f"{WARM_UP} of warm-up. Plain is `scaled_dot_product_attention`, `nn.LSTM`, `nn.RNN`, "
        f"`nn.GRU` or the chunked form at the best chunk size of {CHUNKS}, in a loop with fused "
        "AdamW and denormals flushed. Our models run in `train`, and in that same loop. Memory is "
        "the peak of a whole process that holds all 10,000 samples; the trainer's includes a "
        "validation of 200.\n"
    )
    print(
        "| model | plain, ms | trainer, ms | speed-up | own loop, ms | speed-up | plain, MiB "
        f"| trainer, MiB |\n|---|{'---:|' * 7}"
    )
    for name in (name for name in names if name != "decoder"):
        chunks = CHUNKS if name in LINEAR else (0,) * (name in PEERS)
        peer, peer_memory = min((measure(plain, name, chunk) for chunk in chunks), default=(0, 0))
        (in_trainer, memory), (in_loop, _) = measure(ours, name), measure(own_loop, name)
        cells = [f"{1e3 * peer:.0f}" if peer else ""]
        for seconds in (in_trainer, in_loop):
            cells += [f"{1e3 * seconds:.0f}", f"{peer / seconds:.1f}x" if peer else ""]
        cells += [f"{peer_memory:.0f}" if peer else "", f"{memory:.0f}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def mixer_table() -> None:
    print(
        f"\n{RUNS} runs with a user's mixer on {torch.get_num_threads()} threads, in batches of "
        f"{BATCH}: the median time of a step of all runs. The loop trains the same model in plain "
        "PyTorch, one run after another. S3 has 41 tokens in a row, and 5S5A about 770.\n"
    )
    print(
        "| mixers | task | width | loop, ms | trainer, ms | speed-up | loop, MiB | trainer, MiB |"
    )
    print(f"|---|---|{'---:|' * 6}")
    for case in MIXER_CASES:
        (peer, its_memory), (own, memory) = (
            measure(work, *case) for work in (mixer_in_loop, mixer_in_trainer)
        )
        times = f"{1e3 * peer:.0f} | {1e3 * own:.0f} | {peer / own:.1f}x"
        print(
            f"| {' | '.join(map(str, case))} | {times} | {its_memory:.0f} | {memory:.0f} |",
            flush=True,
        )


def memory_table(names: list[str]) -> None:
    lengths = (USUAL_LENGTH, 10 * USUAL_LENGTH)
    print(
        f"\nThe memory that a forward and backward pass of {BATCH} rows adds, all tokens scored.\n"
    )
    print(f"| model | {lengths[0]:,} tokens, MiB | {lengths[1]:,} tokens, MiB | ratio |")
    print("|---|---:|---:|---:|")
    for name, orders in (("gru", 0), *((name, 0) for name in LINEAR), ("mamba2", 3)):
        if name in names:
            short, long = (measure(step_memory, name, length, orders)[0] for length in lengths)
            label = f"{name} with {orders} n-gram heads" if orders else name
            print(f"| {label} | {short:.0f} | {long:.0f} | {long / short:.1f} |", flush=True)


def evaluation_table(names: list[str]) -> None:
    print(
        f"\nTeacher-forced evaluation of {LONG_SAMPLES} samples of query length {LONG_QUERY:,}.\n"
    )
    print("| model | seconds a sample | peak MiB |\n|---|---:|---:|")
    for name in ("transformer-52k", "conv-attention", "lstm-531k", "deltanet"):
        if name in names:
            seconds, memory = measure(long_evaluation, name)
            print(f"| {name} | {seconds:.2f} | {memory:.0f} |", flush=True)


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in MODEL_NAMES]:
        sys.exit(f"No model {unknown[0]!r}. There are: {', '.join(MODEL_NAMES)}.")
    for table in (speed_table, memory_table, evaluation_table) * (names != ["decoder"]):
        table(names or list(MODEL_NAMES))
    if not names or "decoder" in names:
        mixer_table()


if __name__ == "__main__":
    main(sys.argv[1:])
