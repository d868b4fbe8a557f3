"""How `--device`, `--jobs`, `--streams` and `--measure-jobs` share out this machine."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._planning.groups import Group
from dfa_experiments._storage.config import cores

MOST_STREAMS = 8  # CUDA's hardware queues


@dataclass(frozen=True)
class Sharing:
    """`--streams` and `--measure-jobs`. None leaves the choice to the device."""

    streams: int | None = None
    measure_jobs: int | None = None


@dataclass(frozen=True)
class Slots:
    """The processes of one machine.

    Attributes:
        devices: That of each job.
        threads: Of each process.
        streams: The most groups that a job trains at once.
        measurers: The device of each process that only measures.
    """

    devices: list[str]
    threads: int
    streams: int = 1
    measurers: tuple[str, ...] = ()

    @property
    def device(self) -> str:
        """That of the first job."""
        return self.devices[0]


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
    return Slots([devices[job % len(devices)] for job in range(jobs)], _threads(cores() // jobs))


def keep_busy(
    slots: Slots, sharing: Sharing, groups: Collection[Group], most_cores: int | None = None
) -> Slots:
    """Adds what keeps a GPU from waiting: streams, and processes that measure on spare cores.

    A study that measures on the CPU gets all of those cores. Any other gets one process a job.
    """
    jobs, on_gpu = len(slots.devices), slots.devices[0] != "cpu"
    usable = min(cores(), most_cores or cores())
    on_cpu = any(group.measure_on_cpu for group in groups)
    count = sharing.measure_jobs
    if count is None:
        wanted = usable if on_cpu else jobs * any(group.models for group in groups)
        count = max(0, min(wanted, usable - jobs)) if on_gpu else 0
    return Slots(
        slots.devices,
        _threads(usable // (jobs + count)),
        sharing.streams or (MOST_STREAMS if on_gpu else 1),
        tuple("cpu" if on_cpu else slots.devices[number % jobs] for number in range(count)),
    )


def _threads(share: int) -> int:
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(share, int(cap)) if cap.isdecimal() and int(cap) else share)


def have_bf16(gpus: Iterable[str]) -> bool:
    from seq_models import resolve_precision

    return all(resolve_precision("auto", gpu) == "bf16" for gpu in gpus)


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
