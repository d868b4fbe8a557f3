"""Training a Hugging Face classifier on a regular language, as shared work."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar, Self

import icl_data
from dfa_core import DFA
from dfa_experiments._api.work import Estimate, Monitor, Work
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.records import TrainingLog
from dfa_experiments._work.classifier_settings import ClassifierSetUp

if TYPE_CHECKING:
    from seq_models.hf import Classifier, ClassifierHistory, ClassifierRun

_LOG = "training.json"
_MODEL = "classifier"
_STATE = "state.safetensors"
# In one step of a group: 64 words of about 32 tokens for each multiprocessor of an H100.
_WORDS_THAT_FILL = 8192


@dataclass(frozen=True)
class TrainedClassifier:
    classifier: "Classifier"
    data: icl_data.WordSplits
    history: "ClassifierHistory"


class ClassifierWork(Work[TrainedClassifier]):
    kind: str = "classifier"
    settings: ClassifierSetUp
    seed: int

    fuses_on_cpu: ClassVar[bool] = False

    def shape(self) -> Hashable:
        """Languages, words, schedules and seeds may all differ within a group."""
        settings = self.settings
        return self.kind, settings.architecture, settings.dropout, settings.precision

    def describe(self) -> str:
        return f"{self.settings.architecture} on {self.settings.language}"

    def check(self, device: str) -> None:
        if self.settings.precision == "bf16" and device == "cpu":
            raise ExperimentError("precision=bf16 needs a GPU. Use float32 or auto.")
        data = self._data()
        if not (len(data.seen_lengths("validation")) and len(data.test)):
            raise ExperimentError("it has too few words to hold any out. Add lengths.")

    def fill(self, device: str) -> int:
        return 1 if device == "cpu" else max(1, _WORDS_THAT_FILL // self.settings.batch_size)

    @classmethod
    def perform(
        cls, pieces: Sequence[tuple[Self, Path]], device: str, monitor: Monitor
    ) -> list[str | None]:
        works, folders = zip(*pieces, strict=True)
        first = works[0]
        many = f"{len(works)} {first.settings.architecture} classifiers"
        label = f"training {first.describe() if len(works) == 1 else many}"
        done, most = [0] * len(works), [work.settings.epochs for work in works]
        monitor.training(label, 0, sum(most), None)
        from seq_models import Stopwatch, hf

        with Stopwatch.phase("data"):
            runs = [work._run(folder / _STATE) for work, folder in pieces]
        losses: dict[int, float] = {}  # of the runs in training

        def progress(index: int, epoch: hf.ClassifierEpoch) -> None:
            done[index], losses[index] = epoch.epoch, epoch.train_loss
            monitor.training(label, sum(done), sum(most), fmean(losses.values()))

        def finished(index: int, history: hf.ClassifierHistory) -> None:
            done[index] = most[index] = len(history.epochs)
            losses.pop(index, None)
            with Stopwatch.phase("storing"):
                _store(folders[index], runs[index].classifier, history)
            monitor.finished(folders[index], history.failure)

        precision = first.settings.precision
        histories = hf.train_classifiers(
            runs, device=device, precision=precision, progress=progress, finished=finished
        )
        return [history.failure for history in histories]

    @classmethod
    def estimate(cls, works: Sequence[Self], device: str) -> Estimate:
        from seq_models import hf

        runs, precision = [work._run(None) for work in works], works[0].settings.precision
        found = hf.estimate_classifiers(runs, device=device, precision=precision)
        return Estimate(found.seconds, found.peak_bytes)

    def open(self, folder: Path, device: str) -> TrainedClassifier:
        from seq_models import hf

        classifier = hf.load_classifier(folder / _MODEL)
        classifier.model.to(device)
        epochs = TrainingLog.read(folder / _LOG).stages
        history = hf.ClassifierHistory(tuple(hf.ClassifierEpoch(**epoch) for epoch in epochs))
        return TrainedClassifier(classifier, self._data(), history)

    def _data(self) -> icl_data.WordSplits:
        settings = self.settings
        sizes = settings.lengths, settings.per_length, settings.near_misses
        language = icl_data.language(settings.language)
        return _words(language, language.alphabet, *sizes, settings.data_seed)

    def _run(self, checkpoint: Path | None) -> "ClassifierRun":
        from seq_models import hf

        settings, data = self.settings, self._data()
        longest = max(part.lengths.max() for part in (data.train, data.validation, data.test))
        # Room for a learner's queries. More untrained positions would only add noise to learn.
        config = hf.ClassifierConfig(
            max_length=2 * longest + 20, init_scale=settings.init_scale, dropout=settings.dropout
        )
        symbols = data.language.alphabet
        schedule = settings.model_dump(include={f.name for f in fields(hf.ClassifierTraining)})
        return hf.ClassifierRun(
            hf.build_classifier(settings.architecture, symbols, config, seed=self.seed),
            data.train,
            data.seen_lengths("validation"),
            hf.ClassifierTraining(**schedule),
            seed=self.seed,
            checkpoint=checkpoint,
        )


@lru_cache(maxsize=32)
def _words(
    language: DFA,
    alphabet: tuple[str, ...],
    lengths: tuple[int, ...] | None,
    per_length: int,
    near_misses: float,
    seed: int,
) -> icl_data.WordSplits:
    """Seeds share their words. Equal automata may order their alphabets differently."""
    return icl_data.make_words(
        language, lengths=lengths, per_length=per_length, near_misses=near_misses, seed=seed
    )


def _store(folder: Path, classifier: "Classifier", history: "ClassifierHistory") -> None:
    if history.failure is None:
        classifier.save(folder / _MODEL)
    epochs = [asdict(epoch) for epoch in history.epochs]
    TrainingLog(stages=epochs, backend=dict(history.backend)).write(folder / _LOG)


class ClassifierSettings(ClassifierSetUp):
    def training(self, seed: int) -> ClassifierWork:
        """The training that these settings describe. A subclass's own fields are no part of it."""
        own = {name: getattr(self, name) for name in ClassifierSetUp.model_fields}
        return ClassifierWork(settings=ClassifierSetUp(**own), seed=seed)
