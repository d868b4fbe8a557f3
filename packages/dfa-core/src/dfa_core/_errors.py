"""The package's errors, and the checks of numbers that raise them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ._types import Ints, Mask, Seed


class AutomatonError(ValueError):
    """Bad input, or a stated limit passed. The message says what, where and what to do."""


class GraphvizUnavailable(AutomatonError, ImportError):
    """Graphviz cannot load, so nothing is drawn and no DOT read. The message names the cure."""


def brief(value: object) -> str:
    """The repr of a user's value, cut to fit in a message."""
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def whole_number(value: object, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise AutomatonError(f"{name} must be an integer of at least {least}, not {brief(value)}.")
    return int(value)


def state_number(value: object, name: str, num_states: int) -> int:
    state = whole_number(value, name)
    if state >= num_states:
        raise AutomatonError(f"{name} is {state}, but the states are 0 to {num_states - 1}.")
    return state


def integer_array(values: ArrayLike, name: str) -> Ints:
    try:
        array = np.asarray(values)
    except ValueError:
        raise AutomatonError(f"The rows of {name} differ in length. Make them equal.") from None
    if array.size and array.dtype.kind not in "iu":
        raise AutomatonError(f"{name} must hold integers, not {brief(values)}.")
    return array if array.dtype.kind == "i" else array.astype(np.int64)


def check_range(array: Ints, name: str, low: int, end: int) -> None:
    if array.size and (array.min() < low or array.max() >= end):
        place = np.argwhere((array < low) | (array >= end))[0]
        raise AutomatonError(
            f"{name}{''.join(f'[{i}]' for i in place)} is {array[tuple(place)]}, "
            f"but it must be from {low} to {end - 1}."
        )


def state_mask(states: Iterable[int], name: str, num_states: int) -> Mask:
    """A fresh mask [state] from state numbers or from one Boolean for each state."""
    if isinstance(states, Mapping) or not isinstance(states, Iterable):
        raise AutomatonError(f"{name} must be a list of states, not {brief(states)}.")
    values = states if isinstance(states, np.ndarray) else list(states)
    if len(values) and isinstance(values[0], bool | np.bool_):
        if len(values) != num_states:
            raise AutomatonError(f"{name} has {len(values)} Booleans for {num_states} states.")
        if (flags := np.array(values)).dtype != np.bool_:
            raise AutomatonError(f"{name} mixes Booleans with state numbers. Use one or the other.")
        return flags
    numbers = integer_array(values, name)
    if numbers.ndim != 1:
        raise AutomatonError(f"{name} must be a flat list of states, not {brief(states)}.")
    check_range(numbers, name, 0, num_states)
    mask = np.zeros(num_states, np.bool_)
    mask[numbers] = True
    return mask


def generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(whole_number(seed, "seed"))
