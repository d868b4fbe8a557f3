"""What the extraction studies share: their settings, and a trained classifier to take apart."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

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

    def extract(self, settings: ExtractionSettings, method: Method, run: Run) -> Result:
        """Learning gets the words without their labels; the language is for comparing after."""
        words = self.data.train.words + self.data.validation.words
        return extract(
            self._model,
            self.language.alphabet,
            words=words,
            test_words=self.data.test.words,
            method=settings.method_of(method, len(words)),
            accept=self._accept,
            target=self.language,
            max_states=settings.max_states,
            max_queries=settings.max_queries,
            time_limit=None,
            seed=run.seed,
            progress=lambda now: run.progress(f"extracting, {method}: {now.stage}", 0, 0),
        )

    @contextmanager
    def listening(self) -> Iterator[Callable[[Word], bool]]:
        """Gives a test of whether the transformer read a word, for any purpose, in the block."""
        classifier, read = self.trained.classifier, set[tuple[int, ...]]()
        tokenizer = classifier.tokenizer

        def note(_: object, inputs: tuple[Any, ...]) -> None:
            padding = tokenizer.pad_token_id
            read.update(tuple(t for t in row if t != padding) for row in inputs[0].tolist())

        with classifier.model.get_input_embeddings().register_forward_pre_hook(note):
            yield lambda word: tuple(tokenizer.encode(classifier.separator.join(word))) in read

    def agreement(self, automaton: DFA | MooreMachine, words: WordSet) -> Fidelity:
        return evaluate(automaton, self._model, words.words, accept=self._accept)
