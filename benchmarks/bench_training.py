"""Training on the CPU against plain PyTorch, and the memory of training and long evaluation."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context

import numpy as np
import torch
from torch import nn

from benchmarks.plain_models import PlainRecurrent, PlainTransformer, plain_step
from icl_data import TrajectoryTask, make_trajectories
from seq_models import Progress, Stage, build_model, evaluate, train

BATCH, WARM_UP, STEPS = 24, 2, 10
LONG_QUERY, LONG_SAMPLES = 10_000, 4

PEERS: dict[str, Callable[[], nn.Module]] = {
    "transformer-52k": PlainTransformer,
    "lstm-531k": PlainRecurrent,
    "lstm-68k": partial(PlainRecurrent, width=64, layers=2),
    "rnn-68k": partial(PlainRecurrent, width=128, layers=2, cell="rnn"),
}


class Enough(Exception):
    """Ends a training after the timed steps."""


def build(name: str, seed: int = 0) -> nn.Module:
    return build_model(name, vocab_size=13, num_classes=5, seed=seed)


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


def plain(name: str) -> float:
    """Seconds a step, each batch cut to its longest row."""
    torch.set_flush_denormal(True)
    np.empty(31 << 20, np.uint8)  # as the trainer does, so that glibc keeps freed memory
    data, model = make_trajectories("5S5A").train, PEERS[name]()
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.0, fused=True)
    stamps = []
    for rows in np.arange((WARM_UP + STEPS) * BATCH).reshape(-1, BATCH):
        tokens = data.tokens[rows, : data.lengths[rows].max()]
        batch = map(torch.from_numpy, (tokens, data.positions[rows], data.targets[rows]))
        plain_step(model, optimizer, *batch)
        stamps.append(time.perf_counter())
    return median_step(stamps)


def long_evaluation(name: str) -> float:
    """Seconds a sample, teacher-forced."""
    task = TrajectoryTask.preset("5S5A", query_steps=LONG_QUERY)
    data, model = make_trajectories(task, sizes=(1, 1, LONG_SAMPLES)).test, build(name)
    evaluate(model, make_trajectories("5S5A", sizes=(1, 1, 1)).test)  # loads the kernels
    start = time.perf_counter()
    evaluate(model, data)
    return (time.perf_counter() - start) / LONG_SAMPLES


def with_peak(work: Callable[[str], float], name: str) -> tuple[float, float]:
    seconds = work(name)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(work: Callable[[str], float], name: str) -> tuple[float, float]:
    """Seconds and peak MiB, in a process of its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(with_peak, work, name).result()


def main() -> None:
    print(
        f"One run on {torch.get_num_threads()} threads, 5S5A batches of {BATCH}, float32, no "
        f"dropout: the median of {STEPS} steps (forward, backward, clipping, AdamW) after "
        f"{WARM_UP} of warm-up. Plain is `scaled_dot_product_attention`, `nn.LSTM` or `nn.RNN` "
        "with fused AdamW and denormals flushed. Memory is the peak of a whole process that holds "
        "all 10,000 samples; ours includes a validation of 200.\n"
    )
    print("| model | plain, ms | ours, ms | speed-up | plain, MiB | ours, MiB |")
    print("|---|---:|---:|---:|---:|---:|")
    for name in (*PEERS, "conv-attention"):
        seconds, memory = measure(ours, name)
        cells = ["", f"{1e3 * seconds:.0f}", "", "", f"{memory:.0f}"]
        if name in PEERS:
            peer, peer_memory = measure(plain, name)
            cells[0], cells[2] = f"{1e3 * peer:.0f}", f"{peer / seconds:.1f}x"
            cells[3] = f"{peer_memory:.0f}"
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(
        f"\nTeacher-forced evaluation of {LONG_SAMPLES} samples of query length {LONG_QUERY:,}.\n"
    )
    print("| model | seconds a sample | peak MiB |\n|---|---:|---:|")
    for name in ("transformer-52k", "conv-attention", "lstm-531k"):
        seconds, memory = measure(long_evaluation, name)
        print(f"| {name} | {seconds:.2f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
