"""Studies of automata and sequence models. These names are for writing a study of your own."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dfa_experiments._errors import ExperimentError
    from dfa_experiments._run import Run
    from dfa_experiments._study import Preset, Settings, Study
    from dfa_experiments._views import Curves, Plot, Table
    from dfa_experiments._work.in_context_settings import InContextSettings

__all__ = [
    "Curves",
    "ExperimentError",
    "InContextSettings",
    "Plot",
    "Preset",
    "Run",
    "Settings",
    "Study",
    "Table",
]

if not TYPE_CHECKING:
    _MODULES = ("_errors", "_study", "_views", "_run", "_work.in_context_settings")

    def __getattr__(name: str) -> object:
        """Imports on first use, because the command starts by importing this package."""
        for module in _MODULES if name in __all__ else ():
            if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
