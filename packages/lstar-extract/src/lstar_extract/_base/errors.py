"""The package's errors, and the checks that its settings share."""

from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any


class ExtractionError(ValueError):
    """A model, word or setting that extraction cannot work with; the message says what to do.

    Attributes:
        result: The `Result` so far, or None if the error came before the model's first answer.
    """

    result: Any = None


class CacheRefused(ExtractionError):
    """A cache is damaged or another model's. It comes with no result, as that would rest on it."""


def require_modules(feature: str, *modules: str) -> None:
    """Raise ExtractionError, naming the extra and its install command, if a module is missing."""
    missing = [name for name in modules if find_spec(name) is None]
    if missing:
        extra = "hf" if "transformers" in modules else "torch"
        raise ExtractionError(
            f"{feature} needs the '{extra}' extra of lstar-extract (not installed: "
            f"{', '.join(missing)}). In a clone of the project, run: "
            f'pip install "./packages/lstar-extract[{extra}]"'
        )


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
