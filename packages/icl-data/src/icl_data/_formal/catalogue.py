"""The tasks by name."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from icl_data._errors import DataError
from icl_data._formal.chomsky import REGULAR, STACK, TAPE
from icl_data._formal.dyck import dyck
from icl_data._formal.recall import flip_flop, mqar
from icl_data._formal.task import FormalTask

FORMAL_TASKS = {
    "regular": tuple(task.name for task in REGULAR),
    "stack": (*(task.name for task in STACK), "dyck-2"),
    "tape": tuple(task.name for task in TAPE),
    "recall": ("flip-flop", "mqar"),
}
"""The names that `formal_task` takes, by class. It also takes dyck-K for any other K."""

_FIXED = {task.name: task for task in (*REGULAR, *STACK, *TAPE)}
_WITH_OPTIONS: dict[str, Callable[..., FormalTask]] = {"flip-flop": flip_flop, "mqar": mqar}


def formal_task(name: str, **options: Any) -> FormalTask:
    """One of `FORMAL_TASKS`.

    Args:
        options: For "dyck-K", a bound on the `depth`. For "flip-flop", the probability `ignore`
            (0.8). For "mqar", the number of `pairs` (4) and the size of the `vocabulary` (8,192).

    Raises:
        DataError: The name or an option is unknown, or an option's value cannot work.
    """
    build: Callable[..., FormalTask]
    if kinds := re.fullmatch("dyck-([0-9]{1,9})", name := str(name).lower()):
        build = partial(dyck, int(kinds[1]))
    elif name in _FIXED or name in _WITH_OPTIONS:
        build = _WITH_OPTIONS.get(name, lambda: _FIXED[name])
    else:
        names = ", ".join(task for part in FORMAL_TASKS.values() for task in part)
        raise DataError(f"There is no task {name!r}. The tasks are {names}.")
    known = inspect.signature(build).parameters
    for option in options.keys() - known:
        raise DataError(f"{name} has no option {option!r}. It takes {', '.join(known) or 'none'}.")
    return build(**options)
