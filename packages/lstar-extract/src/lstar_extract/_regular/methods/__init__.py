"""The methods of `extract`: each is a frozen settings object that knows how to run a job."""

from collections.abc import Callable

from ..._base.errors import ExtractionError
from .active import Direct, Whitebox
from .auto import Auto
from .job import Method
from .passive import Passive
from .surrogate import Surrogate

__all__ = ["METHODS", "Auto", "Direct", "Passive", "Surrogate", "Whitebox", "resolve_method"]

METHODS: dict[str, Callable[[], Method]] = {
    method.name: method for method in (Auto, Direct, Passive, Surrogate, Whitebox)
}


def resolve_method(method: object) -> Method:
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]()
    if isinstance(method, Method):
        return method
    raise ExtractionError(
        f"Unknown method {method!r}. Give one of {', '.join(map(repr, METHODS))}, or a settings "
        "object such as Direct(learner='lstar')."
    )
