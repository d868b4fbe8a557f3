"""Extract a finite automaton from any sequence model."""

from ._adapters import (
    CausalLanguageModel,
    FunctionModel,
    HuggingFaceClassifier,
    HuggingFaceLanguageModel,
    RecurrentLanguageModel,
    RecurrentModule,
    TorchLanguageModel,
    TorchModule,
)
from ._base.errors import ExtractionError
from ._base.fidelity import Fidelity
from ._base.probabilistic_records import ProbabilisticEntry, ProbabilisticFidelity
from ._base.protocols import Head, Labeller, Representer, Stepper
from ._base.records import Disagreement, FrontierEntry, HeldOut, SurrogateScores, TargetComparison
from ._checks import (
    PAC,
    EquivalenceCheck,
    Exhaustive,
    GivenWords,
    Mutations,
    Pumped,
    RandomWp,
    Skewed,
    WMethod,
)
from ._checks.partition import PartitionRefinement
from ._extract import extract
from ._methods import Auto, Direct, Passive, Surrogate, Whitebox
from ._probabilistic.extract import extract_probabilistic
from ._results.comparison import ComparedPair, Comparison, compare
from ._results.evaluate import evaluate
from ._results.probabilistic_result import ProbabilisticResult
from ._results.report import draw_result, render_report
from ._results.result import Result, load_result
from ._teacher.budget import Progress

__all__ = [
    "PAC",
    "Auto",
    "CausalLanguageModel",
    "ComparedPair",
    "Comparison",
    "Direct",
    "Disagreement",
    "EquivalenceCheck",
    "Exhaustive",
    "ExtractionError",
    "Fidelity",
    "FrontierEntry",
    "FunctionModel",
    "GivenWords",
    "Head",
    "HeldOut",
    "HuggingFaceClassifier",
    "HuggingFaceLanguageModel",
    "Labeller",
    "Mutations",
    "PartitionRefinement",
    "Passive",
    "ProbabilisticEntry",
    "ProbabilisticFidelity",
    "ProbabilisticResult",
    "Progress",
    "Pumped",
    "RandomWp",
    "RecurrentLanguageModel",
    "RecurrentModule",
    "Representer",
    "Result",
    "Skewed",
    "Stepper",
    "Surrogate",
    "SurrogateScores",
    "TargetComparison",
    "TorchLanguageModel",
    "TorchModule",
    "WMethod",
    "Whitebox",
    "compare",
    "draw_result",
    "evaluate",
    "extract",
    "extract_probabilistic",
    "load_result",
    "render_report",
]
