"""How `--jobs` and `--device` share out this machine."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._storage.provenance import cores


@dataclass(frozen=True)
class Slots:
    devices: list[str]
    threads: int


def check_device(device: str) -> None:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise ExperimentError(f"Unknown device {device!r}. Choose cpu, cuda or cuda:N.")


def share_machine(device: str, jobs: int | None) -> Slots:
    """By default one job, or one for each GPU. OMP_NUM_THREADS, if set, caps a job's threads.

    The threads depend on `jobs` alone, never on how much is left to do: sums round differently
    on another number of threads, and a resumed run must not.
    """
    devices = ["cpu"] if device == "cpu" else _gpus(device)
    jobs = min(jobs or len(devices), cores())
    cap = os.environ.get("OMP_NUM_THREADS", "")
    threads = min(cores() // jobs, int(cap) if cap.isdecimal() and int(cap) else cores())
    return Slots([devices[job % len(devices)] for job in range(jobs)], threads)


def have_bf16(gpus: Iterable[str]) -> bool:
    """In hardware, as since Ampere. Older cards only emulate it."""
    import torch

    return all(torch.cuda.get_device_capability(gpu)[0] >= 8 for gpu in gpus)


def _gpus(device: str) -> list[str]:
    import torch

    found = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if not found:
        raise ExperimentError(
            f"--device {device}: torch {torch.__version__} sees no GPU. Use --device cpu."
        )
    if device != "cuda" and device not in found:
        raise ExperimentError(f"There is no {device}. The GPUs here are {', '.join(found)}.")
    return found if device == "cuda" else [device]
