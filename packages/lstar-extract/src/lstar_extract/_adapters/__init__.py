"""Adapters from other people's models. torch is imported only when one that needs it is built."""

from .causal_lm import CausalLanguageModel
from .classifier import HuggingFaceClassifier
from .function import FunctionModel
from .language_models.hugging_face import HuggingFaceLanguageModel
from .language_models.module import TorchLanguageModel
from .language_models.recurrent import RecurrentLanguageModel
from .module import TorchModule
from .recurrent import RecurrentModule

__all__ = [
    "CausalLanguageModel",
    "FunctionModel",
    "HuggingFaceClassifier",
    "HuggingFaceLanguageModel",
    "RecurrentLanguageModel",
    "RecurrentModule",
    "TorchLanguageModel",
    "TorchModule",
]
