"""Records as strict JSON values and back, led by their type annotations.

A record is an object and a tuple is a list. A mapping is a list of [key, value] pairs, because
JSON's keys are strings and could not tell the labels 1, "1" and True apart. NaN is null.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

import dfa_core
from dfa_core import (
    DFA,
    AutomatonError,
    MemoryAutomaton,
    MooreMachine,
    ProbabilisticAutomaton,
    label_from_json,
    label_to_json,
)

from .._base.errors import ExtractionError
from .._base.protocols import Label
from .fidelity import Fidelity

_AUTOMATA = DFA, MooreMachine, ProbabilisticAutomaton, MemoryAutomaton
# The result's own format and version stand for those of its automata.
_STAMP = {"format": "dfa-core", "version": 1}
_NOT_FINITE = {None: math.nan, "inf": math.inf, "-inf": -math.inf}
_NAMES = {str: "a string", int: "a whole number", bool: "true or false", NoneType: "null"}


def to_json(value: Any) -> Any:
    """Return a record, or any part of one, as lists, dicts and scalars."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, tuple | list):
        return list(map(to_json, value))
    if isinstance(value, frozenset):
        return label_to_json(value)
    if isinstance(value, np.ndarray | np.generic):
        return to_json(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, Mapping):
        return list(map(to_json, value.items()))
    if isinstance(value, _AUTOMATA):
        return {key: part for key, part in dfa_core.to_json(value).items() if key not in _STAMP}
    return {field.name: to_json(getattr(value, field.name)) for field in fields(value)}


def from_json(value: Any, kind: Any, place: str) -> Any:
    """Return the `kind` that `to_json` made `value` from; an error calls the value `place`."""
    if type(value) is kind:
        return value
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _one_of(value, parts, place)
    if origin is Literal:
        _require(value in parts, value, f"one of {list(parts)}", place)
        return value
    if origin is tuple:
        return _tuple(value, parts, place)
    if origin is Mapping:
        pairs = enumerate(_list(value, place))
        return dict(_tuple(pair, parts, f"{place}[{i}]") for i, pair in pairs)
    if kind is ProbabilisticAutomaton:
        return _automaton(value, (kind,), place)
    if isinstance(kind, type) and is_dataclass(kind):
        return _record(value, kind, place)
    if kind is float:
        _require(type(value) is int or value in tuple(_NOT_FINITE), value, "a number", place)
        return _NOT_FINITE.get(value, value)
    raise _misfit(value, _NAMES[kind], place)


def _record(value: Any, kind: Any, place: str) -> Any:
    members = {
        name: from_json(_member(value, name, place), hint, f"{place}.{name}")
        for name, hint in _field_types(kind).items()
    }
    if kind is Fidelity and members["count"]:
        for name in "rate", "low", "high", "majority":
            _require(math.isfinite(members[name]), value[name], "a share", f"{place}.{name}")
    return kind(**members)


@cache
def _field_types(record: Any) -> dict[str, Any]:
    hints = get_type_hints(record)
    return {field.name: hints[field.name] for field in fields(record)}


def _one_of(value: Any, kinds: tuple[Any, ...], place: str) -> Any:
    if type(value) in kinds:
        return value
    if DFA in kinds:
        return _automaton(value, kinds, place)
    others = [kind for kind in kinds if kind is not NoneType]
    if len(others) == 1:
        return from_json(value, others[0], place)
    return _label(value, place)


def _label(value: Any, place: str) -> Label:
    try:
        return label_from_json(value)
    except AutomatonError:
        raise _misfit(value, "a label", place) from None


def _tuple(value: Any, kinds: tuple[Any, ...], place: str) -> tuple[Any, ...]:
    items = _list(value, place)
    if kinds[-1] is ...:
        if set(map(type, items)) <= {kinds[0]}:  # words, which are most of a file
            return tuple(items)
        kinds = kinds[:1] * len(items)
    _require(len(items) == len(kinds), value, f"a list of {len(kinds)}", place)
    return tuple(from_json(item, kinds[i], f"{place}[{i}]") for i, item in enumerate(items))


def _automaton(value: Any, kinds: tuple[Any, ...], place: str) -> Any:
    name = _member(value, "type", place)
    try:
        automaton = dfa_core.from_json(value | _STAMP)
    except AutomatonError as error:
        raise ExtractionError(f"{place} is no automaton: {error}") from None
    _require(isinstance(automaton, kinds), name, "another type", f"{place}.type")
    return automaton


def _member(value: Any, key: str, place: str) -> Any:
    _require(isinstance(value, dict), value, "an object", place)
    if key not in value:
        raise ExtractionError(f"{place}.{key} is missing.")
    return value[key]


def _list(value: Any, place: str) -> list[Any]:
    if not isinstance(value, list):
        raise _misfit(value, "a list", place)
    return value


def _require(holds: bool, value: Any, wanted: str, place: str) -> None:
    if not holds:
        raise _misfit(value, wanted, place)


def _misfit(value: Any, wanted: str, place: str) -> ExtractionError:
    return ExtractionError(f"{place} is {value!r:.60}, but must be {wanted}.")
