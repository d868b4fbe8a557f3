"""The command's MODEL: a Hugging Face name or folder, or `module:name`."""

import importlib
import re
import sys
import traceback
from dataclasses import asdict, dataclass
from functools import reduce
from pathlib import Path
from typing import Any, cast

from .._adapters import CausalLanguageModel, HuggingFaceClassifier, HuggingFaceLanguageModel
from .._base.errors import ExtractionError
from .._base.protocols import Model, Word
from .arguments import parse_row

_PYTHON_NAME = re.compile(r"(.+):([^\W\d][\w.]*)")


@dataclass(frozen=True)
class TextOptions:
    """The options that say how a Hugging Face model reads words; None where not given."""

    separator: str | None
    template: str | None
    answers: str | None
    empty_label: str | None
    device: str | None
    prompt: str | None
    end: str | None
    max_length: int | None


def find_model(text: str, options: TextOptions, predicted: Word | None) -> Model:
    """Load or import the model that `text` names. A language model is to predict those symbols."""
    parts = _PYTHON_NAME.fullmatch(text)
    given = {name: value for name, value in asdict(options).items() if value is not None}
    if parts is None or Path(text).is_dir():
        if text.endswith(".py"):
            raise ExtractionError(f"Say which function or adapter in the file: {text}:NAME.")
        if predicted is not None:
            return HuggingFaceLanguageModel(text, predicted, **given)
        return _hugging_face(text, given)
    # The separator also serves the word files.
    if misplaced := [f"--{name.replace('_', '-')}" for name in given if name != "separator"]:
        raise ExtractionError(
            f"Only a Hugging Face name or folder takes {' or '.join(misplaced)}. For {text}, "
            "set up the model or its adapter in that module."
        )
    module, name = parts.groups()
    try:
        model: Any = reduce(getattr, name.split("."), _import(module))
    except AttributeError:
        raise ExtractionError(f"The module {module} defines no {name!r}.") from None
    if isinstance(model, type) or not callable(model):
        raise ExtractionError(
            f"{text} is a {'class' if isinstance(model, type) else type(model).__name__}. Name a "
            "function that takes a list of words, or an adapter object."
        )
    return cast(Model, model)


def _hugging_face(name: str, given: dict[str, Any]) -> Model:
    settings = {option: value for option, value in given.items() if option != "answers"}
    if "answers" in given:
        answers = parse_row(given["answers"], "--answers", "answer")
        return CausalLanguageModel(name, answers, **settings)
    try:
        return HuggingFaceClassifier(name, **settings)
    except ExtractionError as error:
        if "template" not in given:
            raise
        raise ExtractionError(
            f"{error} If {name} is a causal language model, give --answers too."
        ) from error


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
