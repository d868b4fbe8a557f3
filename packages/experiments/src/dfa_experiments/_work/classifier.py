"""Training a Hugging Face classifier on a regular language, as shared work."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Self

import icl_data
from dfa_experiments._api.work import Monitor, Work
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.records import TrainingLog
from dfa_experiments._work.classifier_settings import ClassifierSetUp

if TYPE_CHECKING:
    from seq_models.hf import Classifier, ClassifierHistory

_LOG = "training.json"
_MODEL = "classifier"


@dataclass(frozen=True)
class TrainedClassifier:
    classifier: "Classifier"
    data: icl_data.WordSplits
    history: "ClassifierHistory"


class ClassifierWork(Work[TrainedClassifier]):
    kind: str = "classifier"
    settings: ClassifierSetUp
    seed: int

    def shape(self) -> Hashable:
        """Each trains alone: most of a step's time is in proportion to its words."""
        return self.key

    def describe(self) -> str:
        return f"{self.settings.architecture} on {self.settings.language}"

    def check(self, device: str) -> None:
        data = self._data()
        if not (len(data.seen_lengths("validation")) and len(data.test)):
            raise ExperimentError("it has too few words to hold any out. Add lengths.")

    @classmethod
    def perform(
        cls, pieces: Sequence[tuple[Self, Path]], device: str, monitor: Monitor
    ) -> list[str | None]:
        for work, folder in pieces:
            work._train(folder, device, monitor)
        return [None] * len(pieces)

    def open(self, folder: Path, device: str) -> TrainedClassifier:
        from seq_models import hf

        classifier = hf.load_classifier(folder / _MODEL)
        classifier.model.to(device)
        epochs = TrainingLog.read(folder / _LOG).stages
        history = hf.ClassifierHistory(tuple(hf.ClassifierEpoch(**epoch) for epoch in epochs))
        return TrainedClassifier(classifier, self._data(), history)

    def _data(self) -> icl_data.WordSplits:
        settings = self.settings
        return icl_data.make_words(
            settings.language,
            lengths=settings.lengths,
            per_length=settings.per_length,
            near_misses=settings.near_misses,
            seed=settings.data_seed,
        )

    def _train(self, folder: Path, device: str, monitor: Monitor) -> None:
        settings, label = self.settings, f"training {self.describe()}"
        monitor.training(label, 0, settings.epochs, None)
        from seq_models import hf

        data = self._data()
        longest = max(part.lengths.max() for part in (data.train, data.validation, data.test))
        # Room for a learner's queries. More untrained positions would only add noise to learn.
        config = hf.ClassifierConfig(
            max_length=2 * longest + 20, init_scale=settings.init_scale, dropout=settings.dropout
        )
        symbols = data.language.alphabet
        classifier = hf.build_classifier(settings.architecture, symbols, config, seed=self.seed)
        classifier.model.to(device)
        schedule = settings.model_dump(include={f.name for f in fields(hf.ClassifierTraining)})
        history = hf.train_classifier(
            classifier,
            data.train,
            data.seen_lengths("validation"),
            hf.ClassifierTraining(**schedule),
            seed=self.seed,
            checkpoint=folder / "state.safetensors",
            progress=lambda at: monitor.training(label, at.epoch, settings.epochs, at.train_loss),
        )
        classifier.save(folder / _MODEL)
        TrainingLog(stages=[asdict(epoch) for epoch in history.epochs]).write(folder / _LOG)


class ClassifierSettings(ClassifierSetUp):
    def training(self, seed: int) -> ClassifierWork:
        """The training that these settings describe. A subclass's own fields are no part of it."""
        own = {name: getattr(self, name) for name in ClassifierSetUp.model_fields}
        return ClassifierWork(settings=ClassifierSetUp(**own), seed=seed)
