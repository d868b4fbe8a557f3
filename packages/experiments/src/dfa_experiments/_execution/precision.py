"""What `precision=auto` comes to, for a folder and the place where its runs will be done."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dfa_experiments._execution.local import Slots, have_bf16
from dfa_experiments._execution.slurm import JobArray

_BEFORE_AMPERE = re.compile(
    r"(?<![a-z0-9])(k[248]0|m[46]0|p4|p40|p100|v100s?|t4|(gtx)?_?1080|(rtx)?_?2080|titan)"
    r"(?![0-9])"
)


@dataclass(frozen=True)
class Choice:
    precision: str
    reason: str


def choose_precision(stored: str | None, where: Slots | JobArray) -> Choice:
    """The folder comes first, so that a rerun finds its runs and new seeds pool with the old."""
    usual = _of_devices(where.devices) if isinstance(where, Slots) else _of_cluster(where)
    if stored in (None, usual.precision):
        return usual
    return Choice(
        stored,
        f"which the folder's runs have. For {usual.precision}, give precision={usual.precision} "
        "or a new --out",
    )


def _of_devices(devices: Sequence[str]) -> Choice:
    if devices[0] == "cpu":
        return Choice("float32", "as always on a CPU")
    if have_bf16(devices):
        return Choice("bf16", "which the GPU has")
    return Choice("float32", "because a GPU lacks bf16")


def _of_cluster(array: JobArray) -> Choice:
    """The login node's own GPU, if it has one, says nothing of the nodes'."""
    if array.device == "cpu":
        return _of_devices(["cpu"])
    named = f"{array.settings.gpu_type or ''} {array.settings.constraint or ''}".lower()
    if old := _BEFORE_AMPERE.search(named):
        return Choice("float32", f"because a {old[0]} lacks bf16")
    return Choice("bf16", "which the nodes' GPUs must have (Ampere or newer)")
