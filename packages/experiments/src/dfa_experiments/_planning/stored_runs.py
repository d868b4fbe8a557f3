"""What a folder's runs mean for a new command: the defaults that they had, and their ids."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

from dfa_experiments._api.settings import Settings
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


def reconciled(
    planned: Sequence[tuple[RunEntry, Callable[[], Settings]]], stored: Sequence[RunEntry]
) -> tuple[list[RunEntry], list[RunEntry]]:
    """The planned and the stored runs, with equal ids and settings where they are the same run.

    A stored run gets the default of any setting that the study has gained since. An option that
    any run gives at its default value is written out for those that leave it out.
    """
    first, settings = planned[0]
    stored = [_completed(run, type(settings()), first) for run in stored]
    usual = _options_at_defaults(planned, stored)

    def written_out(run: RunEntry) -> RunEntry:
        more = {key: v for (key, scope), v in usual.items() if scope == _scope(key, run.settings)}
        return run.model_copy(update={"settings": run.settings | more | run.settings})

    by_content = {_content(run): run for run in stored}
    for run in map(written_out, stored):
        by_content.setdefault(_content(run), run)
    rewritten = {run.id: run for run in by_content.values()}

    def known(run: RunEntry) -> RunEntry:
        if old := by_content.get(_content(run)):
            given = [key for key in old.given if key in run.given]
            return run.model_copy(update={"id": old.id, "release": old.release, "given": given})
        own = run.model_copy(update={"id": _content(run)}) if run.id in rewritten else run
        return by_content.setdefault(_content(run), own)

    return [known(written_out(run)) for run, _ in planned], [
        rewritten[run.id] for run in stored if run.id in rewritten
    ]


def _content(run: RunEntry) -> str:
    return identify([run.source, run.settings, run.seed])


def _completed(run: RunEntry, settings: type[Settings], current: RunEntry) -> RunEntry:
    gained = (settings.model_fields.keys() & current.settings) - run.settings.keys()
    if run.source != current.source or not gained:
        return run
    defaults = settings.model_construct().model_dump(mode="json", include=gained)
    return run.model_copy(update={"settings": run.settings | defaults})


def _options_at_defaults(
    planned: Sequence[tuple[RunEntry, Callable[[], Settings]]], stored: Sequence[RunEntry]
) -> dict[tuple[str, str], object]:
    """By their keys and scopes, those that one run gives at the default and another leaves out."""
    everything = [run.settings for run in (*stored, *(run for run, _ in planned)) if run.seed == 0]
    found = {}
    for key in {key for flat in everything for key in flat if "." in key}:
        asked = {_scope(key, run.settings): own for run, own in planned if run.seed == 0}
        for scope in asked.keys() & {_scope(key, flat) for flat in everything if key not in flat}:
            values = [
                flat[key] for flat in everything if key in flat and _scope(key, flat) == scope
            ]
            for value in {repr(value): value for value in values}.values():
                with suppress(KeyError):
                    if (asked[scope]()._usual(key) == value) is True:
                        found[key, scope] = value
    return found


def _scope(key: str, flat: Flat) -> str:
    """What an option's default depends on."""
    group = key.partition(".")[0]
    return repr([flat.get(group), group == "task" and flat.get("curriculum")])
