"""A preset's grids once the overrides are in. `Preset` states the rules."""

from dfa_experiments._api.study import Preset
from dfa_experiments._planning.overrides import Sweeps
from dfa_experiments._planning.resolve import as_sweeps, show


def grids_of(preset: Preset, overrides: Sweeps) -> list[Sweeps]:
    grids, by = [as_sweeps(grid) for grid in preset.grids], preset.by
    options = {key: values for key, values in overrides.items() if key.startswith(f"{by}.")}
    if by in overrides:
        recipes = {k: as_sweeps(v) for k, v in preset.recipes.items()}
        grids = [
            grid
            for value in overrides[by]
            for grid in _picked(grids, by, [value], [_newcomer(grids[0], by, value, recipes)])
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
