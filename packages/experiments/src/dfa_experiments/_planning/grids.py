"""A preset's grids once the overrides are in. `Preset` states the rules."""

import re
from typing import Any

from dfa_experiments._api.study import Preset, Study
from dfa_experiments._planning.overrides import Sweeps, models_apart
from dfa_experiments._planning.resolve import as_sweeps, show

RATES = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3)
"""Those of `lr=auto`."""
FIRST_RATES = RATES[3:6]


def tuned_alike(grids: list[Sweeps], study: Study[Any]) -> list[Sweeps]:
    """With `lr=auto` if a user's model stands beside built-in ones.

    A task keeps a sweep of rates that all its models share, and a user's study any that it sets.
    """
    are_own = {
        bool(re.search(r"\S:\w", show([model, *grid.get("model.mixers", [])])))
        for grid in grids
        for model in grid.get("model", [""])
    }
    is_set = study.settings._declares("lr") or any("lr" in grid for grid in grids)
    if len(are_own) < 2 or (is_set and not study.measure.__module__.startswith("dfa_experiments.")):
        return grids

    def is_swept(task: object) -> bool:
        first, *rest = (grid.get("lr", []) for grid in grids if grid.get("task") == task)
        return len(first) > 1 and all(rates == first for rates in rest)

    return [grid if is_swept(grid.get("task")) else grid | {"lr": ["auto"]} for grid in grids]


def spelt_out(values: dict[str, object]) -> list[tuple[dict[str, object], bool]]:
    """What `lr=auto`, `lr=default` and `snapshot=all` stand for, and whether each is tuned."""
    if values.get("snapshot") == "all":
        count = int(text) if (text := str(values.get("snapshots"))).isdecimal() else 0
        return [own for at in range(count or 1) for own in spelt_out(values | {"snapshot": at})]
    match str(values.get("lr")).lower():
        case "auto":
            return [(values | {"lr": rate}, True) for rate in FIRST_RATES]
        case "default":
            return [({key: value for key, value in values.items() if key != "lr"}, False)]
    return [(values, False)]


def grids_of(preset: Preset, overrides: Sweeps) -> list[Sweeps]:
    grids, by = [own for grid in preset.grids for own in models_apart(as_sweeps(grid))], preset.by
    options = {key: values for key, values in overrides.items() if key.startswith(f"{by}.")}
    if by in overrides:
        recipes = {k: as_sweeps(v) for k, v in preset.recipes.items()}
        first = grids[:1] if by == "model" else models_apart(as_sweeps(preset.grids[0]))
        grids = [
            grid
            for given in overrides[by]
            for value in preset.groups.get(show(given).lower(), [given])
            for grid in _picked(
                grids, by, [value], [_newcomer(g, by, value, recipes) for g in first]
            )
        ]
    families: dict[str, list[Sweeps]] = {}
    for grid in grids:
        families.setdefault(show(grid.get(by)), []).append(grid)
    rest = {key: values for key, values in overrides.items() if key != by and key not in options}
    chosen = []
    for family in families.values():
        for key, values in options.items():
            family = _picked(family, key, values, otherwise=family)
        chosen += [grid | rest for grid in family]
    return chosen


def _newcomer(first: Sweeps, by: str, value: object, recipes: dict[str, Sweeps]) -> Sweeps:
    """The grid for a value that the preset lacks."""
    bare = {key: values for key, values in first.items() if not key.startswith(f"{by}.")}
    if show(value) not in recipes:
        return bare
    replaced = recipes.get(show(first.get(by, [None])[0]), {})
    kept = {key: values for key, values in bare.items() if replaced.get(key) != values}
    return (
        kept | recipes[show(value)] | {k: values for k, values in kept.items() if len(values) > 1}
    )


def _picked(
    grids: list[Sweeps], key: str, values: list[object], otherwise: list[Sweeps]
) -> list[Sweeps]:
    """For each value, the grids that have it, or else the others, at that value alone."""
    return [
        grid | {key: [value]}
        for value in values
        for grid in [g for g in grids if _has(g.get(key, []), value)] or otherwise
    ]


def _has(values: list[object], value: object) -> bool:
    return show(value).lower() in (show(other).lower() for other in values)
