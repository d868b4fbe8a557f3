"""The package's error, and the checks of single settings that raise it."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real

from dfa_core import AutomatonError


class DataError(ValueError):
    """A setting, language or file from which no data set can be made."""


def checked_count(name: str, value: object, least: int = 0) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least:
        return int(value)
    raise DataError(f"{name} must be an integer of at least {least}, not {value!r}.")


def checked_share(name: str, value: object) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1:
        return float(value)
    raise DataError(f"{name} must be a number from 0 to 1, not {value!r}.")


@contextmanager
def as_data_error() -> Iterator[None]:
    """Pass on what dfa-core refuses, so that callers have one error to catch."""
    try:
        yield
    except AutomatonError as error:
        raise DataError(str(error)) from error
