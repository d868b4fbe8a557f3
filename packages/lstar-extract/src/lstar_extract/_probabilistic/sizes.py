"""Visiting every size: growing a machine while that pays, and shrinking the large ones again."""

from collections.abc import Callable, Iterable

from .local_search import LocalSearch
from .machine import Machine

_GROWTH = 0.2
_SHRINKING = 0.08
_PASSES = 4
_FINAL_PASSES = 12
# Shrinking a larger machine finds better ones than growing up to the size does.
_OVERSHOOT = 1.6
_PATIENCE = 4
_LEAST_GAIN = 0.01

Offer = Callable[[Machine], float]
"""Puts a machine before the frontier, and returns its mean distance on the validation words."""


def grow(search: LocalSearch, machine: Machine, most: int, offer: Offer) -> Machine:
    """Return the last machine of a series that ends past `most`, or where it stops improving."""
    best, stale = offer(machine), 0
    while len(machine) < _OVERSHOOT * most and stale < _PATIENCE:
        machine = search.polish(search.grow(machine, 1 + int(_GROWTH * len(machine))), _PASSES)
        if (loss := offer(machine)) < best * (1 - _LEAST_GAIN):
            best, stale = loss, 0
        else:
            stale += 1
    return machine


def shrink(
    search: LocalSearch, machine: Machine, most: int, offer: Offer, rivals: Iterable[Machine]
) -> None:
    """Offer ever smaller machines. Where a rival of about the size is better, go on from that."""
    waiting = sorted(rivals, key=len)
    while len(machine) > 1:
        size = len(machine) - 1 - int(_SHRINKING * len(machine))
        size = most if size < most < len(machine) else size
        passes = _FINAL_PASSES if size == most else _PASSES
        machine = search.polish(search.shrink(machine, len(machine) - size), passes)
        loss = offer(machine)
        while waiting and len(waiting[-1]) >= len(machine):
            if (other := offer(rival := waiting.pop())) < loss:
                machine, loss = rival, other
