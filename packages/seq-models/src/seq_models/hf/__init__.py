"""Small Hugging Face BERT, ALBERT and DistilBERT classifiers of words, and their training."""

try:
    import transformers as _transformers  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "seq_models.hf needs the 'hf' extra of seq-models. In a clone of the project, run: "
        "pip install './packages/seq-models[hf]'",
        name=error.name,
    ) from error

from seq_models.hf._classifier import Classifier, build_classifier, load_classifier
from seq_models.hf._examples import LabelledWords
from seq_models.hf._settings import (
    ClassifierConfig,
    ClassifierEpoch,
    ClassifierHistory,
    ClassifierTraining,
)
from seq_models.hf._training import (
    ClassifierRun,
    estimate_classifiers,
    train_classifier,
    train_classifiers,
)

__all__ = [
    "Classifier",
    "ClassifierConfig",
    "ClassifierEpoch",
    "ClassifierHistory",
    "ClassifierRun",
    "ClassifierTraining",
    "LabelledWords",
    "build_classifier",
    "estimate_classifiers",
    "load_classifier",
    "train_classifier",
    "train_classifiers",
]
