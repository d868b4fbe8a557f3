"""Adapters from other people's models. torch is imported only when one that needs it is built."""

from .causal_lm import CausalLanguageModel
from .classifier import HuggingFaceClassifier
from .function import FunctionModel
from .module import TorchModule
from .recurrent import RecurrentModule

__all__ = [
    "CausalLanguageModel",
    "FunctionModel",
    "HuggingFaceClassifier",
    "RecurrentModule",
    "TorchModule",
]
