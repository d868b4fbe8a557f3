"""Both papers' pipelines, end to end, at their smallest."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from dfa_experiments import Curves, InContextSettings, Run, Study, Table
from dfa_experiments._studies._in_context import SCORING, record_accuracy, record_training
from dfa_experiments._work.classifier import ClassifierWork, LanguageName
from dfa_experiments._work.in_context_settings import ModelName
from dfa_experiments._work.interface import Work
from lstar_extract import HuggingFaceClassifier, Surrogate, extract, render_report

_BERT_TRAINING = {
    "words_per_epoch": 4800,
    "batch_size": 48,
    "lr": 3e-3,
    "warmup_steps": 100,
    "stop_accuracy": 1.0,
}


class QuickstartSettings(InContextSettings):
    model: ModelName = "conv-attention"
    """The in-context model: a name from seq-models, or your own as FILE.py:factory."""
    epochs: int = Field(5, ge=1)
    """Its most epochs."""
    language: LanguageName = "tomita-4"
    """The BERT's language: a name, a regex or an automaton file."""
    bert_epochs: int = Field(25, ge=1)
    """The BERT's most epochs."""
    surrogate_epochs: int = Field(10, ge=1)
    """The surrogate's most epochs."""

    def classifier(self, seed: int) -> ClassifierWork:
        return ClassifierWork(
            language=self.language,
            lengths=tuple(range(17)),
            per_length=1500,
            data_seed=self.data_seed,
            init_scale=0.15,
            training=_BERT_TRAINING | {"epochs": self.bert_epochs},
            seed=seed,
        )


def needs(settings: QuickstartSettings, seed: int) -> Sequence[Work[Any]]:
    return [settings.training(seed), settings.classifier(seed)]


def measure(settings: QuickstartSettings, run: Run) -> None:
    learner = run.trained(settings.training(run.seed))
    record_accuracy(run, learner.model, learner.data.test)
    record_training(run, learner)

    bert = run.trained(settings.classifier(run.seed))
    model, language = bert.classifier.model, bert.data.language
    steps = [epoch.step for epoch in bert.history.epochs]
    run.curve("BERT's training loss", steps, [e.train_loss for e in bert.history.epochs])
    run.curve(
        "BERT's validation accuracy", steps, [e.validation_accuracy for e in bert.history.epochs]
    )
    result = extract(
        HuggingFaceClassifier(
            model, bert.classifier.tokenizer, separator=bert.classifier.separator
        ),
        language.alphabet,
        words=bert.data.train.words + bert.data.validation.words,
        test_words=bert.data.test.words,
        method=Surrogate(epochs=settings.surrogate_epochs),
        accept=list((model.config.id2label or {}).values())[1],
        target=language,
        time_limit=None,
        seed=run.seed,
        progress=lambda now: run.progress(f"extracting: {now.stage}", 0, 0),
    )
    assert result.target and result.surrogate
    run.record("C(L,T)", result.target.model_accuracy.rate, percent=True)
    run.record("C(T,D)", result.surrogate.model_agreement.rate, percent=True)
    run.record("C(T,A)", result.fidelity.rate, percent=True)
    run.record("majority rate", result.fidelity.majority, percent=True)
    run.record("test words", result.fidelity.count)
    run.record("states", result.automaton.num_states)
    run.record("equals the language", result.target.distinguishing_word is None)
    run.automaton("Extracted from the BERT", result.automaton)
    run.automaton(f"The language, {settings.language}", language)
    run._fragment("The extraction in full", render_report(result))


study = Study(
    name="quickstart",
    summary="Learn automata in context, then extract a DFA from a BERT: both papers in brief.",
    settings=QuickstartSettings,
    needs=needs,
    measure=measure,
    views=[
        Table(
            title="Automata into a model",
            metrics=("accuracy", "ceiling", "parameters", "steps"),
            note=SCORING,
        ),
        Table(
            title="An automaton out of a model",
            metrics=(
                "C(L,T)",
                "C(T,D)",
                "C(T,A)",
                "majority rate",
                "test words",
                "states",
                "equals the language",
            ),
            note="Agreement on held-out words between the language L, the BERT T, its recurrent "
            "surrogate D and the automaton A that L* takes from D. One constant answer would agree "
            "with T at the majority rate. The last row is 1 for yes, checked exactly.",
        ),
        Curves(title="Learning in context", names=("training loss", "training accuracy")),
        Curves(
            title="Learning the language",
            names=("BERT's training loss", "BERT's validation accuracy"),
        ),
    ],
)
