"""Choosing the settings that only steer training, on validation and never on a test."""

import math
from collections.abc import Sequence
from statistics import fmean

from dfa_experiments._base.records import Result

STEERING = ("lr", "weight_decay", "batch_size", "schedule", "warmup_steps", "clip_norm")
VALIDATION = ("validation accuracy", "validation loss")


def best_of(rivals: Sequence[Sequence[Result]]) -> int | None:
    """Each rival is its finished seeds. None if there are none, or some were not validated.

    The most seeds come first, so that a rate which diverged once gains nothing by it.
    """
    accuracy, loss = VALIDATION
    standings = [(len(seeds), _mean(seeds, accuracy), -_mean(seeds, loss)) for seeds in rivals]
    finished = [place for place, seeds in enumerate(rivals) if seeds]
    if any(math.isnan(standings[place][1]) for place in finished):
        return None
    return max(finished, key=standings.__getitem__, default=None)


def _mean(seeds: Sequence[Result], name: str) -> float:
    found = [result.training.get(name) or result.metrics.get(name) for result in seeds]
    values = [math.nan if m is None or m.value is None else m.value for m in found]
    return round(fmean(values), 9) if values else math.nan
