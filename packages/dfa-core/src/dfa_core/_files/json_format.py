"""The package's own format: one JSON object with a version."""

import json
from typing import Any

import numpy as np

from .._dfa import DFA
from .._errors import AutomatonError, brief
from .._labels import label_from_json, label_to_json
from .._memory.automaton import MemoryAutomaton
from .._memory.counters import CounterAutomaton
from .._memory.pushdown import PushdownAutomaton
from .._moore import MooreMachine
from .._probabilistic.automaton import ProbabilisticAutomaton
from .._transition_system import TransitionSystem

VERSION = 1
Stored = DFA | MooreMachine | TransitionSystem
Saved = Stored | ProbabilisticAutomaton | MemoryAutomaton
_WITH_MEMORY = ("alphabet", "start", "labels", "operations", "transitions")
# Each type with the constructor arguments that are stored, under their own names.
_TYPES: dict[str, tuple[type[Saved], tuple[str, ...]]] = {
    "dfa": (DFA, ("alphabet", "start", "accepting", "transitions")),
    "moore": (MooreMachine, ("alphabet", "start", "labels", "transitions")),
    "transition-system": (TransitionSystem, ("alphabet", "transitions")),
    "probabilistic": (
        ProbabilisticAutomaton,
        ("alphabet", "start", "probabilities", "transitions"),
    ),
    "counter": (CounterAutomaton, _WITH_MEMORY),
    "pushdown": (PushdownAutomaton, ("stack_alphabet", *_WITH_MEMORY)),
}


def type_name(automaton: Saved) -> str:
    return next(name for name, (kind, _) in _TYPES.items() if isinstance(automaton, kind))


def check_version(version: object) -> None:
    if version != VERSION or isinstance(version, bool):
        raise AutomatonError(
            f"The format version is {brief(version)}, but this dfa-core reads version {VERSION}. "
            "If a later release wrote the file, upgrade dfa-core."
        )


def to_json(automaton: Saved) -> dict[str, Any]:
    """The JSON object that `save` writes, to keep an automaton inside a file of your own."""
    name = type_name(automaton)
    fields: dict[str, Any] = {"format": "dfa-core", "version": VERSION, "type": name}
    for key in _TYPES[name][1]:
        value = getattr(automaton, key)
        fields[key] = value.tolist() if isinstance(value, np.ndarray) else label_to_json(value)
    return fields


def write_json(automaton: Saved) -> str:
    fields = to_json(automaton).items()
    lines = (f'  "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in fields)
    return "{\n" + ",\n".join(lines) + "\n}\n"


def from_json(fields: Any) -> Saved:
    """The inverse of `to_json`. Raises `AutomatonError` for anything else."""
    if not isinstance(fields, dict) or fields.get("format") != "dfa-core":
        raise AutomatonError(
            'This JSON lacks "format": "dfa-core", so it is no automaton of this package. Bring '
            "other tools' automata as DOT, JFLAP or AT&T files."
        )
    check_version(fields.get("version"))
    if str(fields.get("type")) not in _TYPES:
        raise AutomatonError(f'"type" is {brief(fields.get("type"))}, not one of {list(_TYPES)}.')
    kind, keys = _TYPES[fields["type"]]
    if unknown := fields.keys() - {"format", "version", "type", "name", "comment", *keys}:
        raise AutomatonError(
            f'The key {brief(min(unknown))} has no meaning for the type "{fields["type"]}". '
            'Correct the type, or remove the key. Remarks can go under "name" and "comment".'
        )
    for key in keys:
        if key not in fields:
            raise AutomatonError(f'The key "{key}" is missing.')
        if key != "start" and not isinstance(fields[key], list):
            raise AutomatonError(f'"{key}" must be a list, not {brief(fields[key])}.')
    arguments = {key: fields[key] for key in keys}
    if "labels" in keys and {list, dict} & set(map(type, fields["labels"])):
        labels = enumerate(fields["labels"])
        arguments["labels"] = [label_from_json(v, f"labels[{i}]") for i, v in labels]
    return kind(**arguments)


def parse_json(text: str, first_line: int = 1) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        place = f"Line {first_line + error.lineno - 1}, column {error.colno}"
        raise AutomatonError(f"{place} is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise AutomatonError(f"The JSON from line {first_line} is nested too deeply.") from None
    except ValueError as error:
        raise AutomatonError(f"The JSON from line {first_line} cannot be read: {error}.") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields and fields[key] != value:
            raise ValueError(f"the key {brief(key)} has two values")
        fields[key] = value
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_object)
