"""The package's error, and the checks of single settings that raise it."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TypeVar

Item = TypeVar("Item")


class ModelError(ValueError):
    """A model, setting, data set or checkpoint that cannot be used as given."""


class NotFinite(ModelError):
    """A mixer's output is NaN. In a training that is a divergence, and ends only its run."""


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ModelError(f"{name} must be an integer of at least {least}, not {value!r}.")


def require_number(name: str, value: object, most: float = math.inf) -> None:
    """Refuse anything but a finite number from 0 to `most`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and 0 <= number <= most):
        span = "of at least 0" if math.isinf(most) else f"from 0 to {most:g}"
        raise ModelError(f"{name} must be a finite number {span}, not {value!r}.")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse anything but one of the names in `choices`."""
    if value not in choices:
        raise ModelError(f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.")


def list_of(kind: type[Item], items: Sequence[Item], name: str) -> list[Item]:
    if not (isinstance(items, Sequence) and items and all(isinstance(i, kind) for i in items)):
        raise ModelError(f"{name} must be a list of one or more {kind.__name__} objects.")
    return list(items)
