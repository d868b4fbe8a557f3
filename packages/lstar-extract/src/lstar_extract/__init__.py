"""Extract a finite automaton from any sequence model."""

from ._adapters import (
    CausalLanguageModel,
    FunctionModel,
    HuggingFaceClassifier,
    RecurrentModule,
    TorchModule,
)
from ._budget import Progress
from ._errors import ExtractionError
from ._fidelity import Fidelity
from ._partition import PartitionRefinement
from ._protocols import Head, Labeller, Representer, Stepper

__all__ = [
    "CausalLanguageModel",
    "ExtractionError",
    "Fidelity",
    "FunctionModel",
    "Head",
    "HuggingFaceClassifier",
    "Labeller",
    "PartitionRefinement",
    "Progress",
    "RecurrentModule",
    "Representer",
    "Stepper",
    "TorchModule",
]
