"""Extract a finite automaton from any sequence model."""

from ._budget import Progress
from ._errors import ExtractionError
from ._fidelity import Fidelity
from ._protocols import Head, Labeller, Representer, Stepper

__all__ = [
    "ExtractionError",
    "Fidelity",
    "Head",
    "Labeller",
    "Progress",
    "Representer",
    "Stepper",
]
