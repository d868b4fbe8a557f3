"""The package's error, and the check that its settings share."""

from numbers import Integral, Real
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


def require_margin(within: object) -> None:
    """Raise `ExtractionError` unless `within` is a number from 0 to 1."""
    if isinstance(within, bool) or not (isinstance(within, Real) and 0 <= float(within) <= 1):
        raise ExtractionError(
            f"within must be a number from 0 to 1, such as 0.01 for one percentage point, "
            f"not {within!r:.80}."
        )
