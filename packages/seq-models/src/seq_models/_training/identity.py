"""What a model's code and first weights are, so that a checkpoint of an edited one is known.

Code is read as Python compiled it, so comments, docstrings and layout do not count, and a
notebook's classes do. Installed libraries are left out: an upgrade must not end a training.
"""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import nn

from seq_models._inference.causality import holds_other_code
from seq_models._inference.stacked import flatten, trained_parameters

_FIRST_WEIGHTS = "its first weights"
_MODULE = set(vars(nn.Module()))


def traits_of(model: nn.Module) -> dict[str, Any]:
    """JSON values by name. A name may be missing under another Python or another torch."""
    weights = [w.cpu().double() for w in model.state_dict().values() if not w.is_complex()]
    flat = flatten(weights).nan_to_num(0, 0, 0)
    traits: dict[str, Any] = {
        _FIRST_WEIGHTS: [float(flat.norm()), float(flat @ torch.arange(len(flat)).double().cos())],
        "the number of trained parameters": sum(p.numel() for p in trained_parameters(model)),
    }
    seen: set[int] = set()
    others = [(n, m) for n, m in model.named_modules() if _package(type(m)) != "seq_models"]
    if holds_other_code(model):
        layers = [type(m).__name__ for _, m in others if not isinstance(m, nn.ModuleList)]
        traits["its list of layers"] = _digest(layers)
        for name, module in others:
            traits |= _parts(name, type(module), seen)
            for field in sorted(vars(module).keys() - _MODULE):
                if not field.startswith("_") or _is_users(type(module)):
                    traits |= _parts(f"{name}.{field}".lstrip("."), vars(module)[field], seen)
    return traits


def changed_trait(stored: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """The first that both have and that differs. Machines may round the first weights otherwise."""
    for name in sorted(stored.keys() & now.keys(), key=lambda name: (name == _FIRST_WEIGHTS, name)):
        if name != _FIRST_WEIGHTS:
            if stored[name] != now[name]:
                return name
        elif any(
            abs(a - b) > 1e-5 * now[name][0] for a, b in zip(stored[name], now[name], strict=True)
        ):
            return name
    return None


def _parts(name: str, value: Any, seen: set[int]) -> Iterator[tuple[str, str]]:
    """A constant; or a user's function or class, and all that it names."""
    if _is_constant(value):
        yield f"the value of {name}", _text(value)
    elif isinstance(value, MethodType | staticmethod | classmethod):
        yield from _parts(name, value.__func__, seen)
    elif isinstance(value, property):
        yield from _parts(name, value.fget, seen)
    elif isinstance(value, partial):
        for key, part in [("func", value.func), *enumerate(value.args), *value.keywords.items()]:
            yield from _parts(f"{name}.{key}", part, seen)
    elif inspect.isroutine(value) or inspect.isclass(value):
        yield f"the function {name}", getattr(value, "__name__", "")
        value = inspect.unwrap(value)
        if id(value) not in seen and _is_users(value):
            seen.add(id(value))
            yield from (_of_class if inspect.isclass(value) else _of_function)(value, seen)
    elif _is_users(type(value)) and not isinstance(value, nn.Module) and id(value) not in seen:
        seen.add(id(value))  # such as a dataclass of settings
        for key, part in [("class", type(value)), *getattr(value, "__dict__", {}).items()]:
            yield from _parts(f"{name}.{key}", part, seen)


def _of_class(kind: type, seen: set[int]) -> Iterator[tuple[str, str]]:
    for base in kind.__bases__:
        yield from _parts(base.__name__, base, seen)
    for key, value in vars(kind).items():
        if callable(value) or not key.startswith("__"):
            yield from _parts(f"{kind.__qualname__}.{key}", value, seen)


def _of_function(function: Any, seen: set[int]) -> Iterator[tuple[str, str]]:
    if not isinstance(function, FunctionType):
        return
    steps, name = list(_instructions(function.__code__)), function.__qualname__
    python = "{}.{}".format(*sys.version_info)
    yield f"the code of {name} (Python {python})", _digest(steps)
    words = dict.fromkeys(word for _, word in steps)
    named = (word for kind, word in steps if kind in ("LOAD_GLOBAL", "LOAD_NAME"))
    scope = {word: function.__globals__[word] for word in named if word in function.__globals__}
    scope |= dict(enumerate(function.__defaults__ or ())) | (function.__kwdefaults__ or {})
    for key, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            scope[key] = cell.cell_contents
    for key, value in scope.items():
        inside = vars(value) if isinstance(value, ModuleType) and _is_users(value) else {}
        for word, part in [(key, value), *((w, inside[w]) for w in words if w in inside)]:
            yield from _parts(f"{word} in {name}", part, seen)


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Without lines, offsets and the numbers of constants, which layout and docstrings change."""
    for step in dis.get_instructions(code):
        value = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        if step.is_jump_target:
            yield "label", ""
        if isinstance(value, CodeType):
            yield from _instructions(value)
        elif step.opname not in ("NOP", "EXTENDED_ARG"):
            yield step.opname, "" if step.opcode in dis.hasjrel else _text(value)


def _is_constant(value: object) -> bool:
    """Lists and dicts often gather logs, and a training may move to another device."""
    if isinstance(value, tuple | frozenset):
        return all(map(_is_constant, value))
    if isinstance(value, str):
        return value.partition(":")[0] not in ("cpu", "cuda")
    return value is None or isinstance(value, int | float)


def _text(value: Any) -> str:
    return str(sorted(map(repr, value)) if isinstance(value, frozenset) else value)


def _package(value: Any) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return (name or "builtins").partition(".")[0]


def _is_users(value: Any) -> bool:
    package = _package(value)
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    installed = "site-packages" in file or "dist-packages" in file or package == "seq_models"
    return package == "__main__" or not (installed or package in sys.stdlib_module_names)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
