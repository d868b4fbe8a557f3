"""What the extraction studies share: their settings, and a trained classifier to take apart."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from pydantic import Field

from dfa_core import DFA, MooreMachine, Word
from dfa_experiments._api.run import Run
from dfa_experiments._api.work import Work
from dfa_experiments._work.classifier import ClassifierSettings, TrainedClassifier
from icl_data import WordSet
from lstar_extract import (
    Auto,
    Fidelity,
    HuggingFaceClassifier,
    Result,
    Surrogate,
    evaluate,
    extract,
)

Method = Literal["surrogate", "auto"]
S = TypeVar("S", bound="ExtractionSettings")

QUICK: dict[str, object] = {"epochs": 25, "surrogate_epochs": 20, "max_queries": 60_000}
PAPER: dict[str, object] = {"precision": "auto"}


class ExtractionSettings(ClassifierSettings):
    cell: Literal["rnn", "lstm", "gru"] = "rnn"
    """The surrogate's recurrent layer."""
    align: bool = True
    """Whether the surrogate's state is also pulled towards the transformer's representation."""
    alpha: float = Field(default=1.0, gt=0)
    """The weight of that loss."""
    surrogate_epochs: int = Field(default=100, ge=1)
    """The surrogate's most epochs. The paper has 200, on half as many words."""
    surrogate_batch_size: int = Field(default=32, ge=1)
    """Words in its step, or fewer if an epoch would have under 20 steps. The paper has 1."""
    surrogate_lr: float = Field(default=3e-3, gt=0)
    """Its rate. The paper has 0.001."""
    max_queries: int = Field(default=150_000, ge=1000)
    """The words that a method may send to the transformer, and L* to the surrogate."""
    max_states: int | None = Field(default=None, ge=1)
    """The most states of an extracted automaton, or none."""

    def method_of(self, name: Method, words: int) -> Surrogate | Auto:
        if name == "auto":
            return Auto()
        return Surrogate(
            cell=self.cell,
            align=self.align,
            alpha=self.alpha,
            epochs=self.surrogate_epochs,
            batch_size=max(1, min(self.surrogate_batch_size, words // 20)),
            learning_rate=self.surrogate_lr,
            surrogate_queries=self.max_queries,
        )


def needs_classifier(settings: ClassifierSettings, seed: int) -> Sequence[Work[Any]]:
    return [settings.training(seed)]


class Subject:
    """A trained classifier as lstar-extract sees it, with its words."""

    def __init__(self, trained: TrainedClassifier) -> None:
        self.trained, self.data, self.language = trained, trained.data, trained.data.language
        model, tokenizer = trained.classifier.model, trained.classifier.tokenizer
        self._model = HuggingFaceClassifier(
            model, tokenizer, separator=trained.classifier.separator
        )
        _, self._accept = (model.config.id2label or {}).values()

    def extract(
        self,
        settings: ExtractionSettings,
        method: Method,
        run: Run,
        longer: Sequence[Word] | None = None,
    ) -> Result:
        """Learning gets the words without their labels; the language is for comparing after."""
        words = self.data.train.words + self.data.validation.words
        return extract(
            self._model,
            self.language.alphabet,
            words=words,
            test_words=self.data.test.words,
            longer_words=longer,
            method=settings.method_of(method, len(words)),
            accept=self._accept,
            target=self.language,
            max_states=settings.max_states,
            max_queries=settings.max_queries,
            time_limit=None,
            seed=run.seed,
            progress=lambda now: run.progress(f"extracting, {method}: {now.stage}", 0, 0),
        )

    def agreement(self, automaton: DFA | MooreMachine, words: WordSet) -> Fidelity:
        return evaluate(automaton, self._model, words.words, accept=self._accept)


# The runs of one classifier follow each other in one process, so none need repeat an extraction.
_latest: dict[tuple[object, ...], Result] = {}


def extract_rivals(
    subject: Subject,
    rivals: Sequence[tuple[ExtractionSettings, Method]],
    run: Run,
    longer: Sequence[Word] | None = None,
) -> list[Result]:
    """Extractions that stand side by side in a table, though each is a run of its own.

    The words that none of them asked guard them all, so each run makes all of them. A run's figures
    thus never depend on which other runs its folder holds.
    """
    place = run.seed, run.device, run.folder.parent.resolve()
    keys = [(settings, method, place) for settings, method in rivals]
    for stale in _latest.keys() - set(keys):
        del _latest[stale]
    for key, (settings, method) in zip(keys, rivals, strict=True):
        if key not in _latest:
            _latest[key] = subject.extract(settings, method, run, longer)
    return [_latest[key] for key in keys]


def variations(settings: S, name: str, values: Sequence[object]) -> list[S]:
    """The settings first, then with each other value. With a value not listed, they stand alone."""
    own = getattr(settings, name)
    others = [value for value in values if value != own] if own in values else []
    return [settings, *(settings.model_copy(update={name: value}) for value in others)]
