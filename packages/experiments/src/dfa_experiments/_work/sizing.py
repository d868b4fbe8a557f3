"""`parameters=N`: the width at which a model has about N parameters, found by building it."""

import bisect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import torch

from dfa_experiments._base.errors import ExperimentError, warn
from dfa_experiments._base.user_code import (
    check_options,
    is_reference,
    load_object,
    own_code,
    parameters_of,
)
from dfa_experiments._work.sequence_model import Sizes, build, usual_options
from seq_models import seeded

_MOST_SKIPPED = 64
"""Widths in a row that a model may refuse, as when its heads must divide the width."""
_WIDEST = 1 << 15
_TOLERANCE = 0.1

_found: dict[object, tuple[dict[str, Any], int]] = {}


def sized(name: str, options: Mapping[str, Any], sizes: Sizes, target: int) -> dict[str, Any]:
    """The options, with the widths added."""
    key = repr([name, options, sizes, target]), *map(load_object, own_code(name, options))
    if key not in _found:
        _found[key] = _search(name, options, sizes, target)
    widths, count = _found[key]
    if abs(count - target) > _TOLERANCE * target:
        warn(f"No width gives {name} about {target:,} parameters. The nearest has {count:,}.")
    return {**options, **widths}


def _search(
    name: str, options: Mapping[str, Any], sizes: Sizes, target: int
) -> tuple[dict[str, int], int]:
    """Built-in heads and MLPs grow with the width. The MLP then takes up what its steps leave."""
    known = parameters_of(load_object(name)) if is_reference(name) else usual_options(name)
    check_options("model", options, known, ())
    if known is not None and "width" not in known:
        raise ExperimentError(f"parameters={target} sets the width, so {name} must take `width`.")
    usual = {} if is_reference(name) else usual_options(name)
    scaled = [key for key in ("mlp_width", "head_size") if usual.get(key) and key not in options]

    def widths(width: int) -> dict[str, int]:
        inner = {key: max(1, round(width * usual[key] / usual["width"])) for key in scaled}
        return {"width": width} | inner

    def count(chosen: dict[str, int]) -> int:
        is_own = own_code(name, options)
        with seeded(0), torch.no_grad(), torch.device("cpu" if is_own else "meta"):
            model = build(name, {**options, **chosen}, sizes, 0)
            if is_own:  # It may build at a width at which it cannot run.
                model.eval()(torch.zeros(2, 2, dtype=torch.long))
        return sum(own.numel() for own in model.parameters())

    chosen = widths(_nearest(lambda width: count(widths(width)), target))
    if "mlp_width" in scaled:
        chosen["mlp_width"] = _nearest(lambda mlp: count(chosen | {"mlp_width": mlp}), target)
    return chosen, count(chosen)


def _nearest(count: Callable[[int], int], target: int) -> int:
    """By bisection. `count` grows with the width, and raises for one that cannot be built."""

    @cache
    def tried(width: int) -> int | Exception:
        try:
            return count(width)
        except Exception as error:
            return error

    def first_from(least: int) -> tuple[int, int]:
        for width in range(least, least + _MOST_SKIPPED):
            if isinstance(found := tried(width), int):
                return width, found
        raise ExperimentError(f"parameters={target} finds no width that works: {found}")

    most = 1
    while most < _WIDEST and first_from(most)[1] < target:
        most *= 2
    above = bisect.bisect(range(most), target, lo=most // 2 + 1, key=lambda w: first_from(w)[1])
    both = first_from(max(1, above - 1)), first_from(above)
    return min(both, key=lambda found: abs(found[1] - target))[0]
