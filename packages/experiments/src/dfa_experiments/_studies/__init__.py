"""The built-in studies: each module here whose name has no leading underscore defines `study`."""

import importlib
import pkgutil
from typing import Any

from dfa_experiments._errors import ExperimentError, unknown
from dfa_experiments._study import Study
from dfa_experiments._user_code import is_reference, load_object


def study_names() -> list[str]:
    modules = (module.name for module in pkgutil.iter_modules(__path__))
    return [name.replace("_", "-") for name in modules if not name.startswith("_")]


def find_study(reference: str) -> Study[Any]:
    """A built-in study by its name, or a user's as `FILE.py:name` or `module:name`."""
    if is_reference(reference):
        study = load_object(reference)
    elif reference in study_names():
        study = importlib.import_module(f"{__name__}.{reference.replace('-', '_')}").study
    elif reference.endswith(".py"):
        raise ExperimentError(f"Name the study inside the file, as in {reference}:study.")
    else:
        raise unknown("study", reference, study_names())
    if not isinstance(study, Study):
        raise ExperimentError(f"{reference} is a {type(study).__name__}, not a Study.")
    return study
