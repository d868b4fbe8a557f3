"""Finding a study by its name."""

import importlib
from pathlib import Path
from typing import Any

import dfa_experiments._studies as _studies
from dfa_experiments._api.study import Study
from dfa_experiments._base.errors import ExperimentError, unknown
from dfa_experiments._base.user_code import is_reference, load_object


def _modules() -> dict[str, str]:
    root = Path(_studies.__file__).parent
    paths = (path.relative_to(root).with_suffix("").parts for path in root.rglob("*.py"))
    return {
        parts[-1].replace("_", "-"): ".".join((_studies.__name__, *parts))
        for parts in paths
        if not any(part.startswith(("_", ".")) for part in parts)
    }


def study_names() -> list[str]:
    return sorted(_modules())


def find_study(reference: str) -> Study[Any]:
    """A built-in study by its name, or a user's as `FILE.py:name` or `module:name`."""
    if is_reference(reference):
        study = load_object(reference)
    elif reference in study_names():
        study = importlib.import_module(_modules()[reference]).study
    elif reference.endswith(".py"):
        raise ExperimentError(f"Name the study inside the file, as in {reference}:study.")
    else:
        raise unknown("study", reference, study_names())
    if not isinstance(study, Study):
        raise ExperimentError(f"{reference} is a {type(study).__name__}, not a Study.")
    return study
