"""Extract a finite automaton from any sequence model."""

from ._adapters import (
    CausalCheckpoint,
    CausalLanguageModel,
    FunctionModel,
    HuggingFaceClassifier,
    HuggingFaceLanguageModel,
    RecurrentLanguageModel,
    RecurrentModule,
    TorchLanguageModel,
    TorchModule,
)
from ._audit.comparison import ComparedPair, Comparison, compare
from ._audit.evaluate import evaluate
from ._audit.probe import probe
from ._audit.probing import Probing, Reading
from ._audit.verdict import Family, Verdict
from ._audit.verify import verify
from ._base.errors import ExtractionError
from ._base.protocols import Head, Labeller, Representer, Stepper
from ._course.fidelity import Fidelity
from ._course.page import render_report
from ._course.result import load_result
from ._extract import extract
from ._probabilistic.extract import extract_probabilistic
from ._probabilistic.result import ProbabilisticEntry, ProbabilisticFidelity, ProbabilisticResult
from ._regular.checks.listed_words import Exhaustive, GivenWords
from ._regular.checks.partition_refinement import PartitionRefinement
from ._regular.checks.random_words import PAC, Mutations, Pumped, Skewed
from ._regular.checks.suite import EquivalenceCheck
from ._regular.checks.w_method import RandomWp, WMethod
from ._regular.explanation import draw_result
from ._regular.methods import Auto, Direct, Passive, Surrogate, Whitebox
from ._regular.result import (
    Contradictions,
    Disagreement,
    FrontierEntry,
    HeldOut,
    MemoryFit,
    Result,
    SurrogateScores,
    TargetComparison,
)
from ._teacher.budget import Progress

__all__ = [
    "PAC",
    "Auto",
    "CausalCheckpoint",
    "CausalLanguageModel",
    "ComparedPair",
    "Comparison",
    "Contradictions",
    "Direct",
    "Disagreement",
    "EquivalenceCheck",
    "Exhaustive",
    "ExtractionError",
    "Family",
    "Fidelity",
    "FrontierEntry",
    "FunctionModel",
    "GivenWords",
    "Head",
    "HeldOut",
    "HuggingFaceClassifier",
    "HuggingFaceLanguageModel",
    "Labeller",
    "MemoryFit",
    "Mutations",
    "PartitionRefinement",
    "Passive",
    "ProbabilisticEntry",
    "ProbabilisticFidelity",
    "ProbabilisticResult",
    "Probing",
    "Progress",
    "Pumped",
    "RandomWp",
    "Reading",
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
    "Verdict",
    "WMethod",
    "Whitebox",
    "compare",
    "draw_result",
    "evaluate",
    "extract",
    "extract_probabilistic",
    "load_result",
    "probe",
    "render_report",
    "verify",
]
