"""The rule for a default that has changed since a folder's runs were made."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from dfa_experiments._api.study import Preset
from dfa_experiments._base.identity import identify
from dfa_experiments._storage.config import RunEntry, release

Values = dict[str, object]
Flat = dict[str, Any]

_ABSENT = object()


def with_kept_defaults(
    planned: Sequence[tuple[Values, Flat]],
    stored: Iterable[RunEntry],
    preset: Preset,
    given: Collection[str],
) -> list[Values]:
    """Where a command leaves a setting out, it keeps the default that the folder's runs had.

    Each planned combination comes as it was given and as it would be stored, and `stored` has the
    runs of the same study and preset. A combination follows the stored run that is most like it.
    """
    earlier = [run for run in stored if run.seed == 0 and run.release != release()]
    subjects = ["model", "task", preset.by]
    of_the_preset = {key for grid in (*preset.grids, *preset.recipes.values()) for key in grid}

    def subject(flat: Flat) -> str:
        return identify([flat.get(key) for key in subjects])

    alike, swept = defaultdict[str, list[RunEntry]](list), defaultdict[str, set[str]](set)
    firsts: dict[str, Flat] = {}
    for run in earlier:
        alike[subject(run.settings)].append(run)
    for _, flat in planned if earlier else ():
        swept[subject(flat)] |= _differing(flat, firsts.setdefault(subject(flat), flat))

    def kept(values: Values, flat: Flat) -> Values:
        chosen, same = {*subjects, *given, *swept[subject(flat)]}, alike[subject(flat)]

        def distance(run: RunEntry) -> tuple[int, ...]:
            keys = _differing(flat, run.settings)
            return len(keys & chosen), len(keys & {*run.given}), len(keys)

        nearest, values = min(same or earlier, key=distance), dict(values)
        others = _differing(flat, nearest.settings)
        for key in others - chosen - {*nearest.given} - (set() if same else of_the_preset):
            owner = "model" if key == "lr" else key.partition(".")[0]
            of_another = owner != key and (owner in others or owner not in flat)
            if of_another or values.get(key) == "auto" or " " in key:
                continue
            if key in nearest.settings and (key in flat or owner != key):
                value = nearest.settings[key]
                values[key] = tuple(value) if isinstance(value, list) and owner == key else value
            elif owner != key:
                values.pop(key, None)
        return values

    return [kept(values, flat) if earlier else values for values, flat in planned]


def _differing(one: Flat, other: Flat) -> set[str]:
    return {key for key in {*one, *other} if one.get(key, _ABSENT) != other.get(key, _ABSENT)}
