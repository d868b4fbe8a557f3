"""Extract a finite automaton from any sequence model."""

from ._adapters import (
    CausalLanguageModel,
    FunctionModel,
    HuggingFaceClassifier,
    RecurrentModule,
    TorchModule,
)
from ._budget import Progress
from ._checks import PAC, Exhaustive, GivenWords, Mutations, RandomWp, WMethod
from ._errors import ExtractionError
from ._evaluate import evaluate
from ._extract import extract
from ._fidelity import Fidelity
from ._methods import Auto, Direct, Passive, Surrogate, Whitebox
from ._partition import PartitionRefinement
from ._protocols import Head, Labeller, Representer, Stepper
from ._report import render_report
from ._result import Disagreement, FrontierEntry, Result, SurrogateScores, TargetComparison

__all__ = [
    "PAC",
    "Auto",
    "CausalLanguageModel",
    "Direct",
    "Disagreement",
    "Exhaustive",
    "ExtractionError",
    "Fidelity",
    "FrontierEntry",
    "FunctionModel",
    "GivenWords",
    "Head",
    "HuggingFaceClassifier",
    "Labeller",
    "Mutations",
    "PartitionRefinement",
    "Passive",
    "Progress",
    "RandomWp",
    "RecurrentModule",
    "Representer",
    "Result",
    "Stepper",
    "Surrogate",
    "SurrogateScores",
    "TargetComparison",
    "TorchModule",
    "WMethod",
    "Whitebox",
    "evaluate",
    "extract",
    "render_report",
]
