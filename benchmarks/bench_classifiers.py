"""Training the extraction paper's BERTs on the CPU, against a plain loop over transformers."""

import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import torch

from benchmarks.plain_classifiers import PlainLoop, fused_on_the_cpu, paper_run
from seq_models.hf import ClassifierRun, ClassifierTraining, train_classifiers

_LANGUAGES = ("tomita-2", "tomita-4", "d4", "mod-3")
_STEPS_OF_BATCH_SIZE = {1: 200, 32: 200, 128: 50}


def plain(runs: list[ClassifierRun]) -> Callable[[], object]:
    loops = [PlainLoop(run, torch.device("cpu")) for run in runs]
    return lambda: [loop.epoch() for loop in loops]


def ours(runs: list[ClassifierRun], *, fused: bool = False) -> Callable[[], object]:
    def train() -> None:
        with fused_on_the_cpu() if fused else nullcontext():
            train_classifiers(runs)

    return train


def seconds(batch_size: int, steps: int, repeats: int) -> list[float]:
    """Of the plain loop, of ours, and of the fused step."""
    settings = ClassifierTraining(
        epochs=1, batch_size=batch_size, words_per_epoch=batch_size * steps
    )
    sides: list[Callable[..., Callable[[], object]]] = [plain, ours, partial(ours, fused=True)]
    best = [float("inf")] * len(sides)
    for _ in range(repeats):
        for index, side in enumerate(sides):
            train = side([paper_run(language, settings) for language in _LANGUAGES])
            start = time.perf_counter()
            train()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def main(repeats: int = 3) -> None:
    torch.set_num_threads(1)
    seconds(2, 2, 1)  # compiles the kernels
    print(
        f"Seconds on one thread, best of {repeats}, the sides taking turns. Each trains the BERTs "
        f"of {', '.join(_LANGUAGES)} for one epoch and validates them, without dropout. The plain "
        "loop over transformers has fused AdamW and clipping, and its batches are sorted by length "
        "and tokenised beforehand. Ours is the whole call of `train_classifiers`. The last column "
        "forces the GPU's fused step on the CPU.\n"
    )
    print(
        "| batch size | steps | plain | ours | speed-up | fused |\n|---:|---:|---:|---:|---:|---:|"
    )
    for batch_size, steps in _STEPS_OF_BATCH_SIZE.items():
        peer, own, fused = seconds(batch_size, steps, repeats)
        cells = f"{peer:.2f} | {own:.2f} | {peer / own:.1f}x | {fused:.2f}"
        print(f"| {batch_size} | {steps} | {cells} |", flush=True)


if __name__ == "__main__":
    main(1 if "--quick" in sys.argv else 3)
