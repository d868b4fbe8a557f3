"""Finding a study by its name."""

import importlib
import pkgutil
from typing import Any

import dfa_experiments._studies as _studies
from dfa_experiments._api.study import Study
from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._base.user_code import is_reference, load_object


def study_names() -> list[str]:
    modules = (module.name for module in pkgutil.iter_modules(_studies.__path__))
    return [name.replace("_", "-") for name in modules]


def find_study(reference: str) -> Study[Any]:
    """A built-in study by its name, or a user's as `FILE.py:name` or `module:name`."""
    if is_reference(reference):
        study = load_object(reference)
    elif reference in study_names():
        study = importlib.import_module(f"{_studies.__name__}.{reference.replace('-', '_')}").study
    elif reference.endswith(".py"):
        raise ExperimentError(f"Name the study inside the file, as in {reference}:study.")
    else:
        raise unknown("study", reference, study_names())
    if not isinstance(study, Study):
        raise ExperimentError(f"{reference} is a {type(study).__name__}, not a Study.")
    return study
