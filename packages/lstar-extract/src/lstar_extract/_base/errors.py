"""The package's error, and the check that its settings share."""

from numbers import Integral
from typing import Any


class ExtractionError(ValueError):
    """A model, word or setting that extraction cannot work with; the message says what to do.

    Attributes:
        result: The `Result` so far, or None if the error came before the model's first answer.
    """

    result: Any = None


def require_count(name: str, value: object, least: int) -> None:
    """Raise `ExtractionError` unless `value` is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ExtractionError(f"{name} must be a whole number of at least {least}, not {value!r}.")
