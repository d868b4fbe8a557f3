"""The built-in tasks other than trajectories, by the names that `task=` takes."""

import re
from collections.abc import Sequence
from typing import Any

from dfa_experiments._api.task import Task
from dfa_experiments._tasks.language_model import LanguageModelOptions
from dfa_experiments._tasks.regbench import RegBenchOptions
from dfa_experiments._tasks.tracking import FROM_SOURCE, TrackingOptions

NamedOptions = type[LanguageModelOptions] | type[RegBenchOptions] | type[TrackingOptions]

NAMES = f"language-model, regbench, parity, arithmetic-5, {FROM_SOURCE} or a group such as Z7 or S3"

_PATTERNS: dict[str, NamedOptions] = {
    "language-model": LanguageModelOptions,
    "regbench": RegBenchOptions,
    f"parity|arithmetic-[0-9]+|[ZSA][0-9]+|{FROM_SOURCE}": TrackingOptions,
}


def options_of(name: str) -> NamedOptions | None:
    return next((kind for text, kind in _PATTERNS.items() if re.fullmatch(text, name)), None)


def spelt(name: str) -> str | None:
    """The name in its own case, if it is one."""
    return next((text for text in (name.lower(), name.upper()) if options_of(text)), None)


def make(seed: int, name: str, sizes: Sequence[int], trial: bool = False, **options: Any) -> Task:
    """A `trial` has one sample in each split."""
    kind = options_of(name)
    assert kind is not None
    return kind(**options).task(name, seed, [1, 1, 1] if trial else sizes)
