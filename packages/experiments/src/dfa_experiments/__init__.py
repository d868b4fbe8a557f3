"""Studies of automata and sequence models: running them, and writing your own."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dfa_experiments._api.run import Run
    from dfa_experiments._api.settings import Settings
    from dfa_experiments._api.study import Preset, Study
    from dfa_experiments._api.task import Task
    from dfa_experiments._api.views import Answer, Comparison, Curves, Introduction, Plot, Table
    from dfa_experiments._base.errors import ExperimentError
    from dfa_experiments._cli.from_python import StudyResults, load_results, run_study
    from dfa_experiments._work.in_context import InContextSettings

__all__ = [
    "Answer",
    "Comparison",
    "Curves",
    "ExperimentError",
    "InContextSettings",
    "Introduction",
    "Plot",
    "Preset",
    "Run",
    "Settings",
    "Study",
    "StudyResults",
    "Table",
    "Task",
    "load_results",
    "run_study",
]

if not TYPE_CHECKING:
    _MODULES = ("_base.errors", "_api", "_work.in_context", "_cli.from_python")

    def __getattr__(name: str) -> object:
        """Imports on first use, because the command starts by importing this package."""
        for module in _MODULES if name in __all__ else ():
            if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
