"""Every task that a study can name. A new family of tasks is one entry of `FAMILIES`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from dfa_experiments._api.settings import S
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.user_code import check_options, is_reference, load_object, parameters_of
from dfa_experiments._tasks import formal
from dfa_experiments._tasks.family import Drawing, Family
from dfa_experiments._tasks.language_model import LanguageModelOptions
from dfa_experiments._tasks.regbench import RegBenchOptions
from dfa_experiments._tasks.source import TaskSource
from dfa_experiments._tasks.tracking import TrackingOptions
from dfa_experiments._tasks.trajectories import TrajectoryOptions, shared_vocabulary

FAMILIES: tuple[type[Family], ...] = (
    TrajectoryOptions,
    RegBenchOptions,
    TrackingOptions,
    LanguageModelOptions,
    formal.DeletangOptions,
    formal.DyckOptions,
    formal.MembershipOptions,
    formal.FlipFlopOptions,
    formal.MqarOptions,
    formal.WordsOptions,
)

Options = Mapping[str, Any]

_MOST_TOKENS = 500_000_000
_BYTES_PER_TOKEN = 16  # what it stands for, and the token itself


def family_of(name: str) -> type[Family] | None:
    """None for a user's task."""
    return next((family for family in FAMILIES if re.fullmatch(family.pattern, name)), None)


def spelt(name: str) -> str:
    """A built-in task's name in its own case."""
    return next(filter(family_of, (name.lower(), name.upper())), name)


def checked_name(name: str) -> str:
    if family_of(spelt(name)):
        return spelt(name)
    if not is_reference(name):
        listed = "; ".join(family.listed for family in FAMILIES)
        raise ValueError(f"a task is written like {listed}; or it is your own as FILE.py:factory")
    factory = load_object(name)
    if not callable(factory) or "seed" not in (parameters_of(factory) or {"seed": None}):
        raise ValueError("it must be a function that takes `seed` and returns a Task")
    return name


def unused_settings(settings: Options) -> tuple[str, ...]:
    """Those of a stored run that reach none of its tasks."""
    if "task" not in settings or "curriculum" not in settings:
        return ()
    tasks = [settings["task"], *(settings["curriculum"] or ()), settings.get("test")]
    families = filter(None, (family_of(str(task).partition("@")[0]) for task in tasks))
    used = {key for family in families for key in family.uses}
    return tuple(key for key in TrajectoryOptions.uses if key not in used)


def option_defaults(name: str) -> dict[str, Any] | None:
    """None if the task takes any option."""
    family = family_of(name)
    return family.defaults(name) if family else parameters_of(load_object(name))


def check_task_options(group: str, name: str, options: Options) -> None:
    """`group` is what the user wrote before the dot."""
    check_options(group, options, option_defaults(name), given={"seed"})
    if family := family_of(name):
        options_as(family, group, options)


def options_as(kind: type[S], group: str, options: Options) -> S:
    try:
        return kind(**options)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        which = f"{group}.{first['loc'][0]}={first['input']}" if first["loc"] else f"of {group}.*"
        raise ExperimentError(f"Bad value {which}: {reason}.") from None


def inherited(name: str, options: Options, donor: str) -> dict[str, Any]:
    """The options of the task `donor` that a task of this name takes over."""
    known = option_defaults(name)
    own = ("files", "source") if family_of(name) and name != donor else ()
    return {k: v for k, v in options.items() if (known is None or k in known) and k not in own}


def check_size(name: str, options: Options, drawing: Drawing) -> None:
    family = family_of(name)
    if family and (total := family(**options).tokens(name, drawing)) > _MOST_TOKENS:
        raise ExperimentError(
            f"The task {name} is too large: it needs {total * _BYTES_PER_TOKEN / 1e9:,.1f} GB "
            f"before any model sees it, and the limit is {_MOST_TOKENS * _BYTES_PER_TOKEN / 1e9:g} "
            "GB. Ask for fewer or shorter samples."
        )


def sources(stages: Sequence[tuple[str, Options]], drawing: Drawing) -> list[TaskSource]:
    """Of tasks that one model meets, each given by its name and its options."""
    for name, options in stages:  # a study may have changed them since the settings were checked
        check_size(name, options, drawing)
    walks = [
        (name, TrajectoryOptions(**options))
        for name, options in stages
        if family_of(name) is TrajectoryOptions
    ]
    drawing = replace(drawing, vocabulary=shared_vocabulary(walks))
    return [
        TaskSource(name, family_of(name), dict(options), drawing)
        if family_of(name)
        else TaskSource(name, None, dict(options), Drawing(drawing.seed, (0, 0, 0)))
        for name, options in stages
    ]
