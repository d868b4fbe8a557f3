"""What a study or a task is written with."""

from dfa_experiments._api.run import Run
from dfa_experiments._api.settings import Settings
from dfa_experiments._api.study import Preset, Study
from dfa_experiments._api.task import Task
from dfa_experiments._api.views import Answer, Comparison, Curves, Introduction, Plot, Table

__all__ = [
    "Answer",
    "Comparison",
    "Curves",
    "Introduction",
    "Plot",
    "Preset",
    "Run",
    "Settings",
    "Study",
    "Table",
    "Task",
]
