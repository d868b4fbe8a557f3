"""From the names and options of a curriculum's tasks to their sources."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import ValidationError

from dfa_experiments._api.settings import S, Settings
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.factories import check_options, parameters_of
from dfa_experiments._base.user_code import fingerprint, is_reference, load_object
from dfa_experiments._tasks import named, trajectories
from dfa_experiments._tasks.limits import check_size, check_tokens
from dfa_experiments._tasks.source import TaskSource
from dfa_experiments._tasks.trajectories import Kind, TrajectoryOptions, is_trajectories

Options = Mapping[str, Any]


@dataclass(frozen=True)
class Drawing:
    """The settings that are not `task.*`. A user's task gets only the seed."""

    seed: int
    kind: Kind
    absorbing: bool
    sizes: tuple[int, int, int]


def built_in_options(name: str) -> type[Settings] | None:
    """The `task.*` settings of a built-in task. Tasks of one kind have the same class."""
    if is_trajectories(name.upper()):
        return TrajectoryOptions
    return named.options_of(named.spelt(name) or "")


def checked_name(name: str) -> str:
    if is_trajectories(name.upper()):
        return name.upper()
    if spelt := named.spelt(name):
        return spelt
    if not is_reference(name):
        raise ValueError(
            "a task is written like 5S5A, for 5 states and 5 actions (1 to 99 each), or like "
            f"3S3A+5S5A for a mix; or it is {named.NAMES}; or it is your own as FILE.py:factory"
        )
    factory = load_object(name)
    if not callable(factory) or "seed" not in (parameters_of(factory) or {"seed": None}):
        raise ValueError("it must be a function that takes `seed` and returns a Task")
    return name


def stored_name(name: str) -> str:
    return fingerprint(name) if is_reference(name) else name


def option_defaults(name: str) -> dict[str, Any] | None:
    """None if the task takes any option."""
    if kind := built_in_options(name):
        return kind.model_construct().model_dump()
    return parameters_of(load_object(name))


def check_task_options(group: str, name: str, options: Options) -> None:
    """`group` is what the user wrote before the dot."""
    check_options(group, options, option_defaults(name), given={"seed"})
    if kind := built_in_options(name):
        options_as(kind, group, options)


def options_as(kind: type[S], group: str, options: Options) -> S:
    try:
        return kind(**options)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise ExperimentError(
            f"Bad value {group}.{first['loc'][0]}={first['input']}: {reason}."
        ) from None


def check_task_size(name: str, options: Options, drawing: Drawing) -> None:
    if is_trajectories(name):
        own = TrajectoryOptions(**{k: v for k, v in options.items() if k != "test_steps"})
        check_size(name, own.tasks(name, drawing.kind), drawing.sizes, options.get("test_steps"))
    elif kind := named.options_of(name):
        check_tokens(name, kind(**options).tokens(drawing.sizes))


def inherited(name: str, options: Options, donor: str) -> dict[str, Any]:
    """The options of the task `donor` that a task of this name takes over."""
    known = option_defaults(name)
    own = ("files", "source") if built_in_options(name) and name != donor else ()
    return {
        key: value
        for key, value in options.items()
        if (known is None or key in known) and key not in own
    }


def sources(stages: Sequence[tuple[str, Options]], drawing: Drawing) -> list[TaskSource]:
    walks = [
        (name, TrajectoryOptions(**{k: v for k, v in options.items() if k != "test_steps"}))
        for name, options in stages
        if is_trajectories(name)
    ]
    for name, options in stages:  # a study may have changed them since the settings were checked
        check_task_size(name, options, drawing)
    shared = {
        "kind": drawing.kind,
        "absorbing": drawing.absorbing,
        "sizes": drawing.sizes,
        "vocabulary": asdict(trajectories.shared_vocabulary(walks)),
    }

    def source(name: str, own: Options) -> TaskSource:
        if is_reference(name):
            return TaskSource(name, load_object(name), drawing.seed, dict(own))
        walking = is_trajectories(name)
        arguments = {"name": name, **(shared if walking else {"sizes": drawing.sizes}), **own}
        make: Any = trajectories.make if walking else named.make
        return TaskSource(name, make, drawing.seed, arguments, {"trial": True})

    return [source(name, own) for name, own in stages]
