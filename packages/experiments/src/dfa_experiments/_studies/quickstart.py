"""Both papers' pipelines, end to end, at their smallest."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from dfa_experiments._api import Answer, Curves, Introduction, Run, Study, Table
from dfa_experiments._api.work import Work
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies._shared.trajectory_settings import TrajectorySettings
from dfa_experiments._studies.extraction._consistency import LONGER, record_rate, record_word
from dfa_experiments._studies.extraction._extraction import ExtractionSettings, Subject
from dfa_experiments._studies.in_context import _agarwal as agarwal
from dfa_experiments._work.classifier import LanguageName
from dfa_experiments._work.settings import ModelName


class QuickstartSettings(TrajectorySettings):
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

    def extraction(self) -> ExtractionSettings:
        return ExtractionSettings(
            language=self.language,
            lengths=tuple(range(17)),
            per_length=1500,
            data_seed=self.data_seed,
            epochs=self.bert_epochs,
            words_per_epoch=4800,
            batch_size=48,
            lr=3e-3,
            surrogate_epochs=self.surrogate_epochs,
        )


def needs(settings: QuickstartSettings, seed: int) -> Sequence[Work[Any]]:
    return [settings.training(seed), settings.extraction().training(seed)]


def measure(settings: QuickstartSettings, run: Run) -> None:
    learner = run.trained(settings.training(run.seed))
    measures.record_accuracy(run, learner.model, learner.data.test)
    measures.record_training(run, learner)

    extraction = settings.extraction()
    bert = Subject(run.trained(extraction.training(run.seed)))
    epochs = bert.trained.history.epochs
    steps = [epoch.step for epoch in epochs]
    run.curve("BERT's training loss", steps, [epoch.train_loss for epoch in epochs])
    accuracies = [epoch.validation_accuracy for epoch in epochs]
    run.curve("BERT's validation accuracy", steps, accuracies, percent=True)
    record_word(run, bert)
    result = bert.extract(extraction, "surrogate", run)
    assert result.target and result.surrogate
    record_rate(run, "C(L,T)", result.target.model_accuracy)
    record_rate(run, "C(T,D)", result.surrogate.model_agreement)
    record_rate(run, "C(T,A)", result.fidelity)
    run.record("majority rate", result.fidelity.majority, percent=True)
    run.record("test words", result.fidelity.count)
    run.record("states", result.automaton.num_states)
    if longer := result.fidelity_longer:
        record_rate(run, "C(T,A), longer", longer)
        run.record("majority rate, longer", longer.majority, percent=True)
    if small := result.readable:
        run.record("readable states", small.automaton.num_states)
        record_rate(run, "readable C(T,A)", small.fidelity)
    run.record("equals the language", result.target.distinguishing_word is None)
    run.automaton("Extracted from the BERT", result.automaton)
    run.automaton(f"The language, {settings.language}", bert.language)
    run.extraction("The extraction in full", result)


_TERMS = {
    term: text
    for term, text in (wording.SEQUENCE_TERMS | wording.EXTRACTION_TERMS).items()
    if term not in ("preset quick", "fidelity", "majority rate")
}

study = Study(
    name="quickstart",
    summary="Learn automata in context, then extract a DFA from a BERT: both papers in brief.",
    settings=QuickstartSettings,
    needs=needs,
    measure=measure,
    measure_on_cpu=True,
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="Can a model learn an automaton from its prompt, and can an automaton be read "
            "back out of a trained model?",
            source=f"{agarwal.SOURCE} The extraction comes from “Automata Extraction from "
            "Transformers” (Zhang, Wei and Sun, 2024).",
            note="The first experiment trains a model to learn automata in context. "
            f"{wording.IN_CONTEXT}\n\nThe second extracts an automaton, through a surrogate. "
            f"{wording.EXTRACTION}",
            terms=_TERMS,
        ),
        wording.REACHES_CEILING,
        wording.is_faithful(majority="majority rate"),
        Answer(
            title="Is the extracted automaton exactly that of the language?",
            metric="equals the language",
            reaches=1,
            also=("states", "C(L,T)"),
        ),
        Table(
            title="Automata into a model",
            metrics=("accuracy", "ceiling", "parameters", "steps"),
            note=measures.SCORING,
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
                "C(T,A), longer",
                "majority rate, longer",
                "readable states",
                "readable C(T,A)",
                "equals the language",
            ),
            note="The transformer T is a small BERT. Test words that the extraction asked about "
            f"count for C(L,T) alone. {LONGER} Equality with the language is checked "
            "exactly.",
        ),
        Curves(title="Learning in context", names=("training loss", "training accuracy")),
        Curves(
            title="Learning the language",
            names=("BERT's training loss", "BERT's validation accuracy"),
        ),
    ],
)
