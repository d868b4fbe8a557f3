"""The command's MODEL: a Hugging Face name or folder, or `module:name`."""

import importlib
import re
import sys
import traceback
from functools import reduce
from pathlib import Path
from typing import Any, cast

from .._adapters import HuggingFaceClassifier
from .._base.errors import ExtractionError
from .._base.protocols import Model

_PYTHON_NAME = re.compile(r"(.+):([^\W\d][\w.]*)")


def find_model(
    text: str, separator: str | None, empty_label: str | None, device: str | None
) -> Model:
    """Load or import the model that `text` names."""
    parts = _PYTHON_NAME.fullmatch(text)
    if parts is None or Path(text).is_dir():
        if text.endswith(".py"):
            raise ExtractionError(f"Say which function or adapter in the file: {text}:NAME.")
        joint = " " if separator is None else separator
        return HuggingFaceClassifier(text, separator=joint, empty_label=empty_label, device=device)
    if device is not None or empty_label is not None:
        raise ExtractionError(
            "--device and --empty-label apply to a Hugging Face name or folder. For "
            f"{text}, move the model or give its adapter empty_label in that module."
        )
    module, name = parts.groups()
    try:
        model: Any = reduce(getattr, name.split("."), _import(module))
    except AttributeError:
        raise ExtractionError(f"The module {module} defines no {name!r}.") from None
    if isinstance(model, type) or not callable(model):
        raise ExtractionError(
            f"{text} is a {'class' if isinstance(model, type) else type(model).__name__}. Name a "
            "function from a list of words to their labels, or an adapter object."
        )
    return cast(Model, model)


def _import(module: str) -> object:
    folder, name = Path.cwd(), module
    if module.endswith(".py") or Path(module).name != module:
        folder, name = Path(module).resolve().parent, Path(module).name.removesuffix(".py")
    sys.path.insert(0, str(folder))
    try:
        imported = importlib.import_module(name)
    except ExtractionError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise ExtractionError(f"There is no module {name!r} in {folder}.") from None
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.name == "<module>"]
        where = f" at line {own[0].lineno} of {own[0].filename}" if own else ""
        raise ExtractionError(
            f"Importing {module} failed{where}: {type(error).__name__}: {error}"
        ) from error
    local = folder / f"{name}.py"
    if local.is_file() and getattr(imported, "__file__", None) != str(local):
        raise ExtractionError(f"Python already has a module {name!r}. Rename {local}.")
    return imported
