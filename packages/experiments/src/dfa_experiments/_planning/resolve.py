"""From keys and raw values to checked settings, and back to the flat form that is stored."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from dfa_experiments._api.settings import MAY_BE_FILE, S, Settings
from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._planning.overrides import Sweeps, Typed, split_values

_OPTIONS = "_options"


def keys_of(settings: type[Settings]) -> dict[str, str]:
    """Each key as users write it, with its field."""
    return {re.sub(f"{_OPTIONS}$", ".*", name): name for name in settings.model_fields}


def _is_list(settings: type[Settings], key: str) -> bool:
    field = settings.model_fields.get(key)
    return field is not None and any(
        (get_origin(kind) or kind) in (list, tuple) for kind in _kinds(field.annotation)
    )


def takes_path(settings: type[Settings], key: str) -> bool:
    if key.partition(".")[0] in ("task", "curriculum", "test") and "." in key:
        return True
    field = settings.model_fields.get(key)
    return field is not None and (MAY_BE_FILE in field.metadata or Path in _kinds(field.annotation))


def as_sweeps(values: Mapping[str, object]) -> Sweeps:
    """The values that a preset, a file or a script gives: a list sweeps."""
    for key in (key for key, value in values.items() if isinstance(value, list) and not value):
        raise ExperimentError(f"{key} is an empty list, so there would be nothing to run.")
    return {key: value if isinstance(value, list) else [value] for key, value in values.items()}


def resolve(settings: type[S], values: Mapping[str, object], prefix: str = "") -> S:
    """Raises ExperimentError for an unknown key or a bad value; `prefix` goes before its name."""
    keys, fields = keys_of(settings), dict[str, Any]()
    for key, value in values.items():
        group, dot, option = key.partition(".")
        if dot and option and f"{group}.*" in keys:
            fields.setdefault(group + _OPTIONS, {})[option] = _guess(value, key)
        elif key in keys:
            fields[key] = _read(settings, key, value)
        elif key in ("seed", "seeds"):
            raise ExperimentError(f"{key} is not a setting: --seeds N runs seeds 0 to N - 1.")
        else:
            raise unknown("setting", prefix + key, (prefix + name for name in keys))
    try:
        return settings.model_validate(fields)
    except ValidationError as error:
        raise _explain(settings, error.errors()[0], prefix) from None


def flatten(settings: Settings) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.model_dump(mode="json").items():
        if name.endswith(_OPTIONS):
            group = name.removesuffix(_OPTIONS)
            flat |= {f"{group}.{option}": value[option] for option in sorted(value)}
        else:
            flat[name] = value
    return flat


def show(value: object) -> str:
    """A value as a user would type it."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(show, value))}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _kinds(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _kinds(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for part in get_args(annotation) for kind in _kinds(part)]
    return [annotation]


def choices_of(settings: type[Settings], key: str) -> list[object]:
    kinds = _kinds(settings.model_fields[key].annotation)
    return [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]


def _read(settings: type[Settings], key: str, value: object) -> object:
    """pydantic reads numbers and Booleans from text; this reads what it does not."""
    kinds = _kinds(settings.model_fields[key].annotation)
    if isinstance(value, bool) and bool not in kinds and {int, float} & set(kinds):
        raise ExperimentError(f"Bad value {key}={show(value)}: it should be a number.")
    if not isinstance(value, str):
        return [value] if _is_list(settings, key) and not isinstance(value, list | tuple) else value
    for choice in choices_of(settings, key):
        if show(choice).lower() == value.lower():
            return choice
    if NoneType in kinds and value.lower() == "none":
        return None
    if _is_list(settings, key):
        return _items(value, key) if value.startswith("[") else [value]
    if int in kinds and str not in kinds and re.fullmatch(r"\d+[eE]\d{1,2}", value):
        return int(float(value))
    return str(value)


def _items(text: str, key: str) -> list[str]:
    if not text.endswith("]"):
        raise ExperimentError(f"The list {key}={text} lacks its closing bracket.")
    return split_values(text[1:-1], key) if text[1:-1].strip() else []


def _guess(value: object, key: str) -> object:
    """The value of an option that has no declared type: a number, a Boolean, a list or text."""
    if not isinstance(value, Typed):
        return value
    if value.startswith("["):
        return [_guess(item, key) for item in _items(value, key)]
    if re.fullmatch(r"(?i)true|false|null|-?(0|[1-9]\d*)", value):
        return json.loads(value.lower())
    return (
        float(value)
        if re.fullmatch(r"-?(\d*\.\d+|\d+\.?(?=[eE]))([eE][-+]?\d+)?", value)
        else str(value)
    )


def _explain(settings: type[Settings], error: ErrorDetails, prefix: str) -> ExperimentError:
    message = error["msg"].removeprefix("Value error, ")
    if not error["loc"]:
        return ExperimentError(message)
    key = str(error["loc"][0])
    if error["type"] == "missing":
        return ExperimentError(f"The setting {prefix}{key} needs a value: add {prefix}{key}=...")
    if error["type"] == "literal_error" and (choices := choices_of(settings, key)):
        return unknown(prefix + key, show(error["input"]), map(show, choices))
    message = re.sub("^Input", "it", message).rstrip(".?")
    return ExperimentError(f"Bad value {prefix}{key}={show(error['input'])}: {message}.")
