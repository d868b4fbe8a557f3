"""Calling the functions with which users make their tasks and models."""

import inspect
import random
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._base.user_code import blame


def parameters_of(factory: Any) -> dict[str, Any] | None:
    """Each parameter's default, or None if the factory takes any keyword."""
    parameters = inspect.signature(factory).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return {parameter.name: parameter.default for parameter in parameters}


def check_options(
    group: str, options: Collection[str], known: Collection[str] | None, given: Collection[str]
) -> None:
    """Refuses `group.*` settings that are not known, or that the runner gives itself."""
    for name in options:
        if name in given:
            raise ExperimentError(f"{group}.{name} is set by the study.")
        if known is not None and name not in known:
            valid = (f"{group}.{other}" for other in known if other not in given)
            raise unknown("setting", f"{group}.{name}", valid)


def call(name: str, factory: Any, seed: int, arguments: Mapping[str, object]) -> Any:
    """With the global generators seeded, so that every process gets the same from it."""
    try:
        with seeded(seed):
            return factory(**arguments)
    except Exception as error:
        raise ExperimentError(
            f"{name}, called with {', '.join(arguments)}, raised {blame(error)}"
        ) from error


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the global generators of Python, NumPy and torch, and puts them back afterwards."""
    import torch

    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)  # type: ignore[no-untyped-call]
    try:
        with torch.random.fork_rng(devices=gpus):
            for seed_globally in (random.seed, np.random.seed, torch.manual_seed):
                seed_globally(seed % 2**32)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
