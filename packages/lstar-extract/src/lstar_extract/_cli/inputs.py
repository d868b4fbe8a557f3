"""The command's inputs: the alphabet, the words, the target and the model."""

import copy
import csv
import importlib
import inspect
import math
import re
import sys
import traceback
from collections.abc import Mapping
from functools import partial, reduce
from pathlib import Path
from typing import Any

from dfa_core import AutomatonError, load, load_words

from .._adapters import (
    CausalLanguageModel,
    FunctionModel,
    HuggingFaceClassifier,
    HuggingFaceLanguageModel,
)
from .._base.errors import ExtractionError
from .._base.protocols import Label, Model, Word
from .._regular.result import Extracted
from .._regular.target import Target, resolve_target

_LIKE_A_FILE = re.compile(r"[^()|*+?\[\]{}]+\.(json|dot|gv|jff|att)", re.IGNORECASE)
_PYTHON_NAME = re.compile(r"(.+):([^\W\d][\w.]*)")
_OF_HUGGING_FACE = ("template", "answers", "empty_label", "device", "prompt", "end", "max_length")


def parse_row(row: str, option: str, noun: str) -> list[str]:
    """The cells of one CSV row. Spaces after a comma are dropped, unless they are quoted."""
    try:
        cells = next(csv.reader([row], skipinitialspace=True, strict=True), [])
    except csv.Error as error:
        raise ExtractionError(f"{option} is not one CSV row: {error}.") from None
    if "" in cells:
        raise ExtractionError(
            f"{option} {row!r} holds an empty {noun}. Put a comma or a space that is itself "
            f"""one in double quotes: {option} 'a,","," "'."""
        )
    return cells


def parse_seconds(text: str) -> float | None:
    """A time limit, or None for no limit."""
    try:
        seconds = math.inf if text.lower() == "none" else float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise ExtractionError(f"--time-limit takes seconds above 0, or 'none', not {text!r}.")
    return None if seconds == math.inf else seconds


def read_words(
    path: str, alphabet: Word, options: Mapping[str, Any]
) -> tuple[list[Word], list[Label] | None]:
    """The words of a file, and their labels if it has any."""

    def column(text: str | None) -> str | int | None:
        return int(text) if text and re.fullmatch("[1-9][0-9]{0,5}", text) else text

    separator, labels = options["separator"], options["label_column"]
    load_file = partial(
        load_words,
        path,
        alphabet,
        word_column=column(options["word_column"]),
        label_column=False if labels == "none" else column(labels),
        header=options["header"],
    )
    try:
        return load_file(separator)
    except AutomatonError as error:
        if separator is None:
            raise
        try:  # the separator may be meant for the tokenizer alone
            return load_file(None)
        except AutomatonError:
            raise error from None


def read_target(text: str | None, alphabet: Word, name: str = "target") -> Target | None:
    """The function or automaton of FILE.py:NAME, the automaton in a file, or else the regex's."""
    if text is None:
        return None
    if (parts := _PYTHON_NAME.fullmatch(text)) and _is_file(f"{parts[1].removesuffix('.py')}.py"):
        return resolve_target(_imported(*parts.groups()), alphabet, name)
    if parts and parts[1].endswith(".py"):
        raise ExtractionError(f"There is no file {parts[1]}, for the {name} {text}.")
    if not _is_file(text) and not _LIKE_A_FILE.fullmatch(text):
        return resolve_target(text, alphabet, name)
    if text.endswith(".py"):
        raise ExtractionError(f"Say which function in the file is the {name}: {text}:NAME.")
    if not isinstance(stored := load(text), Extracted):
        raise ExtractionError(
            f"The {name} {text} holds a {type(stored).__name__}. Give one that labels words."
        )
    return resolve_target(stored, alphabet, name)


def _is_file(text: str) -> bool:
    try:
        return Path(text).is_file()
    except OSError:  # a long regex is no valid file name
        return False


def _imported(module: str, name: str) -> Any:
    try:
        return reduce(getattr, name.split("."), _import(module))
    except AttributeError:
        raise ExtractionError(f"The module {module} defines no {name!r}.") from None


def find_model(text: str, alphabet: Word, options: Mapping[str, Any]) -> Model:
    """Load or import the model that `text` names: a Hugging Face name or folder, or module:name."""
    parts = _PYTHON_NAME.fullmatch(text)
    given = {name: options[name] for name in _OF_HUGGING_FACE if options[name] is not None}
    if options["verify"] is not None:
        given.pop("max_length", None)
    if parts is None or Path(text).is_dir():
        if text.endswith(".py"):
            raise ExtractionError(f"Say which function or adapter in the file: {text}:NAME.")
        given |= {key: options[key] for key in ("separator", "name") if options[key] is not None}
        if options["probabilistic"]:
            return HuggingFaceLanguageModel(text, alphabet, **given)
        return _classifier(text, **given)
    if misplaced := [f"--{name.replace('_', '-')}" for name in given]:
        raise ExtractionError(
            f"Only a Hugging Face name or folder takes {' or '.join(misplaced)}. For {text}, "
            "set up the model or its adapter in that module."
        )
    model: Model = _imported(*parts.groups())
    if isinstance(model, type) or not callable(model):
        raise ExtractionError(
            f"{text} is a {'class' if isinstance(model, type) else type(model).__name__}. Name a "
            "function that takes a list of words, or an adapter object."
        )
    return model if options["name"] is None else _named(model, options["name"])


def _named(model: Model, name: str) -> Model:
    """An adapter keeps all that it offers, such as its steps, and gains only the name."""
    wrapped = FunctionModel(model, name=name)
    if inspect.isroutine(model) or not hasattr(model, "__dict__"):
        return wrapped
    twin = copy.copy(model)
    vars(twin)["fingerprint"] = wrapped.fingerprint
    return twin


def _classifier(source: str, answers: str | None = None, **settings: Any) -> Model:
    if answers is not None:
        return CausalLanguageModel(source, parse_row(answers, "--answers", "answer"), **settings)
    try:
        return HuggingFaceClassifier(source, **settings)
    except ExtractionError as error:
        if "template" not in settings:
            raise
        raise ExtractionError(
            f"{error} If {source} is a causal language model, give --answers too."
        ) from error


def _import(module: str) -> Any:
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
