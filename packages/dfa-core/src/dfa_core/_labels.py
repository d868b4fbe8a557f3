"""Outputs: plain values, and tuples and frozensets of them, with one order in every process."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import AutomatonError, brief
from ._limits import LABEL_NESTING
from ._types import Label


def check_label(value: object, name: str, depth: int = 0) -> Label:
    """The value with NumPy's scalars and named tuples made plain."""
    if isinstance(value, tuple | frozenset):
        LABEL_NESTING.check(depth + 1, name)
        items = (check_label(item, name, depth + 1) for item in value)
        return tuple(items) if isinstance(value, tuple) else frozenset(items)
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, str | int | None):
        raise AutomatonError(
            f"{name} {'holds' if depth else 'is'} {brief(plain)}, but a label is a str, int, bool "
            "or None, or a tuple or frozenset of labels."
        )
    return plain


def label_array(labels: Sequence[Label]) -> NDArray[Any]:
    """One cell for each label, where `np.array` would make rows of tuples."""
    return np.fromiter(labels, object, len(labels))


def label_text(label: Label) -> str:
    """A label as pictures show it, such as `a`, `(a, 1)` or `{a, b}`, the same in every process.

    Inside a tuple or a set, a string is quoted if it could be taken for anything else.
    """
    if isinstance(label, tuple):
        return f"({', '.join(map(_item_text, label))})"
    if isinstance(label, frozenset):
        return f"{{{', '.join(map(_item_text, sorted(label, key=_order)))}}}"
    return str(label)


def label_to_json(label: Label) -> Any:
    """A label as a JSON value, the same in every process.

    A tuple becomes a list, and a frozenset becomes `{"set": [...]}` with its items in order.
    """
    if isinstance(label, tuple):
        return list(map(label_to_json, label))
    if isinstance(label, frozenset):
        return {"set": list(map(label_to_json, sorted(label, key=_order)))}
    return label


def label_from_json(value: Any, name: str = "The value") -> Label:
    """The inverse of `label_to_json`. A set's items may come in any order.

    A value that is no label raises an `AutomatonError`, whose message calls it `name`.
    """
    return _from_json(value, name, 0)


def _from_json(value: Any, name: str, depth: int) -> Label:
    is_set = isinstance(value, dict) and list(value) == ["set"] and isinstance(value["set"], list)
    if not is_set and not isinstance(value, list):
        return check_label(value, name, depth)
    LABEL_NESTING.check(depth + 1, name)
    items = (_from_json(item, name, depth + 1) for item in (value["set"] if is_set else value))
    return frozenset(items) if is_set else tuple(items)


def _item_text(item: Label) -> str:
    unclear = r"""(?s)|True|False|None|-?\d+|.*[\s,"(){}].*"""
    if isinstance(item, str) and re.fullmatch(unclear, item):
        return json.dumps(item, ensure_ascii=False)
    return label_text(item)


def _order(label: Label) -> tuple[int, int, str]:
    """Numbers by value, then strings, then the rest by their text."""
    if isinstance(label, int):
        return 0, label, ""
    return 1 if isinstance(label, str) else 2, 0, label_text(label)
