"""Adapters from other people's models. torch is imported only when one that needs it is built."""

from .checkpoints import CausalCheckpoint
from .decoder import HuggingFaceLanguageModel
from .function import FunctionModel
from .hugging_face import CausalLanguageModel, HuggingFaceClassifier
from .language_models import RecurrentLanguageModel, TorchLanguageModel
from .module import TorchModule
from .recurrent import RecurrentModule

__all__ = [
    "CausalCheckpoint",
    "CausalLanguageModel",
    "FunctionModel",
    "HuggingFaceClassifier",
    "HuggingFaceLanguageModel",
    "RecurrentLanguageModel",
    "RecurrentModule",
    "TorchLanguageModel",
    "TorchModule",
]
