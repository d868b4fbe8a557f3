"""What a model's tokens and classes stand for, so that other data is not misread."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import nn

from seq_models._base.errors import ModelError

_ATTRIBUTE = "_seq_models_names"


class Names(NamedTuple):
    """Either is empty where it is not known."""

    tokens: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()

    def agree(self, other: "Names") -> bool:
        """Whether every number that both name has the same name in both."""
        pairs = zip(self, other, strict=True)
        return all(a[: len(b)] == b[: len(a)] for a, b in pairs)


def names_in(data: object, label: str) -> Names:
    """An attribute that is not a list of texts has some other meaning, and names nothing."""
    found = []
    for field in ("token_names", "class_names"):
        given = getattr(data, field, None)
        names = tuple(given) if isinstance(given, Sequence | np.ndarray) else ()
        if not all(isinstance(name, str) for name in names):
            names = ()
        if len(set(names)) < len(names):
            raise ModelError(f"{label}: {field} has {max(names, key=names.count)!r} twice.")
        found.append(tuple(map(str, names)))
    return Names(*found)


def widest(candidates: Sequence[Names]) -> Names:
    """The most tokens and the most classes among them. The last wins a tie."""
    return Names(*(max(reversed(names), key=len) for names in zip(*candidates, strict=True)))


def names_of(model: nn.Module) -> Names:
    return Names(*vars(model).get(_ATTRIBUTE, ()))


def set_names(model: nn.Module, names: Names) -> None:
    if any(names) or _ATTRIBUTE in vars(model):
        vars(model)[_ATTRIBUTE] = tuple(names)


def numbers(names: Sequence[str], known: Sequence[str]) -> NDArray[np.int64]:
    """Where each name stands among the known ones. The others are numbered on from there."""
    place = {name: index for index, name in enumerate(dict.fromkeys((*known, *names)))}
    return np.array([place[name] for name in names], np.int64)
