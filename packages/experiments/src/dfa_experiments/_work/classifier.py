"""Training a Hugging Face classifier on a regular language, as shared work."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, PlainSerializer

import icl_data
from dfa_core import DFA
from dfa_experiments._api.settings import MAY_BE_FILE, Precision, Settings
from dfa_experiments._api.work import Estimate, Monitor, Work
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import identify, is_file
from dfa_experiments._base.records import TrainingLog

if TYPE_CHECKING:
    from seq_models.hf import Classifier, ClassifierHistory, ClassifierRun

_LOG = "training.json"
_MODEL = "classifier"
_STATE = "state.safetensors"
# In one step of a group: 64 words of about 32 tokens for each multiprocessor of an H100.
_WORDS_THAT_FILL = 8192


def _check_language(source: str) -> str:
    icl_data.language(source)
    return source


def _stored_language(source: str) -> str:
    """A file is stored by its name and its language, so that editing it makes a new run."""
    if not is_file(source):
        return source
    dfa = icl_data.language(source)
    return (
        f"{Path(source).name}@{identify([dfa.alphabet, dfa.transitions.tolist(), dfa.accepting])}"
    )


LanguageName = Annotated[
    str, AfterValidator(_check_language), PlainSerializer(_stored_language), MAY_BE_FILE
]


class ClassifierSetUp(Settings):
    language: LanguageName = "tomita-4"
    """A name, a regex or an automaton file."""
    architecture: Literal["bert", "albert", "distilbert"] = "bert"
    """With 2 layers, 2 heads and width 32."""
    lengths: tuple[int, ...] | None = None
    """Of the words; none for 0 to 15, 20, 25 and 30, or for a sparse language 0 to 64."""
    per_length: int = Field(default=1000, ge=2)
    """The most words of one length. 300 gives about as many as the paper has."""
    near_misses: float = Field(default=0.5, ge=0, le=1)
    """The share of non-members that are one edit from a member. The paper has none."""
    data_seed: int = Field(default=0, ge=0)
    """Seeds the words, which all runs share."""
    epochs: int = Field(default=50, ge=1)
    """The classifier's most epochs. The paper has 200."""
    words_per_epoch: int | None = Field(default=6400, ge=1)
    """Drawn by weight; none for as many as there are."""
    batch_size: int = Field(default=32, ge=1)
    """Words in a step. The paper has 1."""
    lr: float = Field(default=1e-3, gt=0)
    """AdamW's highest rate. The paper has 0.0005."""
    warmup_steps: int = Field(default=100, ge=0)
    """After them the rate falls linearly to zero. The paper has 500."""
    weight_decay: float = Field(default=0.01, ge=0)
    """AdamW's decay."""
    dropout: float = Field(default=0.0, ge=0, le=0.99)
    """The paper has 0.1."""
    init_scale: float = Field(default=0.15, gt=0, le=1)
    """The deviation of the first weights. The paper has 0.02."""
    stop_accuracy: float | None = Field(default=1.0, ge=0, le=1)
    """The validation accuracy that ends the training; none for never."""
    precision: Precision = "float32"
    """Of the classifier's training. bf16 needs a GPU, and auto takes it where the GPU has it."""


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

    def figures(self, outcome: TrainedClassifier) -> dict[str, float]:
        best = outcome.history.best
        return {
            "validation accuracy": best.validation_accuracy,
            "validation loss": best.validation_loss,
        }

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
