"""Calling the functions with which users make their tasks and models."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._base.user_code import blame, noting_paths


def parameters_of(factory: Any) -> dict[str, Any] | None:
    """Each parameter's default, or None if the factory takes any keyword."""
    parameters = inspect.signature(factory).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return {parameter.name: parameter.default for parameter in parameters}


def unusual(options: Mapping[str, Any], usual: Mapping[str, Any] | None) -> dict[str, Any]:
    """The options that do not have their default values."""
    usual, none = usual or {}, inspect.Parameter.empty
    return {k: v for k, v in options.items() if (usual.get(k, none) == v) is not True}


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
    from seq_models import seeded

    try:
        with noting_paths(), seeded(seed % 2**32):
            return factory(**arguments)
    except Exception as error:
        raise ExperimentError(
            f"{name}, called with {', '.join(arguments)}, raised {blame(error)}"
        ) from error
