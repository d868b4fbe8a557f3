"""Training a Hugging Face classifier on a regular language, as shared work."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, PlainSerializer

import icl_data
from dfa_experiments._identity import identify
from dfa_experiments._storage.records import TrainingLog
from dfa_experiments._work.interface import Progress, Work

if TYPE_CHECKING:
    from seq_models.hf import Classifier, ClassifierHistory

_LOG = "training.json"
_MODEL = "classifier"


def _check_language(source: str) -> str:
    icl_data.language(source)
    return source


def _stored_language(source: str) -> str:
    """A file is stored by its name and its language, so that editing it makes a new run."""
    if not os.path.isfile(source):  # noqa: PTH113 (Path.is_file raises on a long regex)
        return source
    dfa = icl_data.language(source)
    return (
        f"{Path(source).name}@{identify([dfa.alphabet, dfa.transitions.tolist(), dfa.accepting])}"
    )


LanguageName = Annotated[str, AfterValidator(_check_language), PlainSerializer(_stored_language)]


@dataclass(frozen=True)
class TrainedClassifier:
    classifier: "Classifier"
    data: icl_data.WordSplits
    history: "ClassifierHistory"


class ClassifierWork(Work[TrainedClassifier]):
    kind: str = "classifier"
    language: LanguageName
    architecture: Literal["bert", "albert", "distilbert"] = "bert"
    lengths: tuple[int, ...]
    per_length: int
    data_seed: int
    init_scale: float
    training: dict[str, Any]
    """The fields of `seq_models.hf.ClassifierTraining`."""
    seed: int

    def shape(self) -> Hashable:
        return self.key

    def describe(self) -> str:
        return f"{self.architecture} on {self.language}"

    def check(self, device: str) -> None:
        self._data()

    @classmethod
    def perform(
        cls, pieces: Sequence[tuple[Self, Path]], device: str, progress: Progress
    ) -> list[str | None]:
        for work, folder in pieces:
            work._train(folder, device, progress)
        return [None] * len(pieces)

    def open(self, folder: Path, device: str) -> TrainedClassifier:
        from seq_models import hf

        classifier = hf.load_classifier(folder / _MODEL)
        classifier.model.to(device)
        epochs = TrainingLog.read(folder / _LOG).stages
        history = hf.ClassifierHistory(tuple(hf.ClassifierEpoch(**epoch) for epoch in epochs))
        return TrainedClassifier(classifier, self._data(), history)

    def _data(self) -> icl_data.WordSplits:
        return icl_data.make_words(
            self.language, lengths=self.lengths, per_length=self.per_length, seed=self.data_seed
        )

    def _train(self, folder: Path, device: str, progress: Progress) -> None:
        label, epochs = f"training {self.describe()}", self.training["epochs"]
        progress(label, 0, epochs)
        from seq_models import hf

        data, config = self._data(), hf.ClassifierConfig(init_scale=self.init_scale)
        symbols = data.language.alphabet
        classifier = hf.build_classifier(self.architecture, symbols, config, seed=self.seed)
        classifier.model.to(device)
        history = hf.train_classifier(
            classifier,
            data.train,
            data.seen_lengths("validation"),
            hf.ClassifierTraining(**self.training),
            seed=self.seed,
            checkpoint=folder / "state.safetensors",
            progress=lambda epoch: progress(label, epoch.epoch, epochs),
        )
        classifier.save(folder / _MODEL)
        TrainingLog(stages=[asdict(epoch) for epoch in history.epochs]).write(folder / _LOG)
