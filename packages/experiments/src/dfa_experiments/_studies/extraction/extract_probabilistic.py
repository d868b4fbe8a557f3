"""Probabilistic automata out of language models: learned in the weights, or from a prompt."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from dfa_core import ProbabilisticAutomaton
from dfa_experiments._api import Answer, Curves, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared.example import record_prompt
from dfa_experiments._studies._shared.measures import AUTO, needs_training
from dfa_experiments._studies._shared.wording import MODEL_NAMES, SEQUENCE_TERMS
from dfa_experiments._studies.extraction import _language_models as lm
from dfa_experiments._studies.in_context._akyurek import LEARNER, QUICK_LEARNER, SOURCE
from dfa_experiments._work.in_context import InContextSettings
from lstar_extract import TorchLanguageModel, extract_probabilistic


class ProbabilisticSettings(InContextSettings):
    task: Literal["language-model", "regbench"] = "language-model"
    """Words of one automaton, or RegBench with a frozen prompt. The first takes task.states,
    symbols, branching, distributions and length, or task.source=FILE."""
    prompts: int = Field(5, ge=1)
    """The RegBench test prompts to extract from."""
    word_length: int = Field(20, ge=1)
    """The most symbols of a word that is sampled from the model."""
    max_queries: int = Field(30_000, ge=10)
    """The prefixes that may be asked in one extraction."""
    max_states: int = Field(50, ge=1)
    """The size at which the frontier ends."""
    within: float = Field(0.01, ge=0, le=1)
    """The automaton shown is the smallest whose validation TVD is this near the best one's."""


def measure(settings: ProbabilisticSettings, run: Run) -> None:
    found = []
    for place, (title, model, truth) in enumerate(_subjects(settings, run)):
        result = extract_probabilistic(
            model,
            truth.alphabet,
            max_states=settings.max_states,
            max_queries=settings.max_queries,
            time_limit=None,
            seed=run.seed,
        )
        prefixes = lm.true_prefixes(truth, settings.word_length, run.seed)
        found.append(lm.figures(result, model, truth, prefixes, settings.within))
        if place == 0:
            small = result.smallest(settings.within).automaton
            run.automaton(f"{title}: the true automaton", truth)
            run.automaton(f"{title}: extracted, steps from {lm.LIKELY} up", lm.likely_part(small))
            result.save(run.folder / "extraction")
            sizes = [entry.automaton.num_states for entry in result.frontier]
            run.curve("extracted automaton", sizes, [e.fidelity.tvd for e in result.frontier])
            run.curve("best n-gram", sizes, [entry.ngram.tvd for entry in result.frontier])
    for name in found[0]:
        values = [figures[name] for figures in found if not np.isnan(figures[name])]
        run.record(name, np.mean(values or [np.nan]), percent=name == "true transitions")


def _subjects(
    settings: ProbabilisticSettings, run: Run
) -> Iterator[tuple[str, TorchLanguageModel, ProbabilisticAutomaton]]:
    from seq_models import evaluate

    trained, length = run.trained(settings.training(run.seed)), settings.word_length
    data = trained.task.tests[""]
    record_prompt(run, data, evaluate(trained.model, data).predictions, origin=trained.data)
    if settings.task == "language-model":
        yield "The language", lm.of_words(trained.model, trained.data, length), trained.data
        return
    test = trained.data.test.subset(slice(settings.prompts))
    for row in range(len(test)):
        run.progress("extracting", row, len(test))
        model = lm.after_prompt(trained.model, test, row, length)
        yield f"Prompt {row}", model, test.automaton(row)


_WORDS = {
    "task": "language-model",
    "model": ["lstm-68k", "transformer-52k"],
    "task.distributions": 4,
    "lr": 5e-3,
    "schedule": "cosine",
    "warmup_steps": 30,
    "batch_size": 64,
    "validation_samples": 500,
    "test_samples": 500,
}
_PROMPTED = {"max_states": 24, "within": 0.02}
_NGRAM = "A baseline that predicts the next symbol from the last n - 1 symbols alone."

study = Study(
    name="extract-probabilistic",
    summary="The probabilistic automaton of a language model, beside the one that wrote its data.",
    settings=ProbabilisticSettings,
    needs=needs_training,
    measure=measure,
    measure_on_cpu=True,
    quick=Preset(
        _WORDS | {"train_samples": 12_000, "epochs": 3, "max_queries": 15_000},
        QUICK_LEARNER | _PROMPTED | {"prompts": 3, "max_queries": 3000},
        by="task",
    ),
    paper=Preset(
        _WORDS | AUTO | {"task.states": [6, 12, 24], "train_samples": 100_000, "epochs": 10},
        LEARNER | AUTO | _PROMPTED | {"prompts": 20, "max_queries": 5000},
        seeds=3,
        by="task",
    ),
    names=MODEL_NAMES,
    views=[
        Introduction(
            title="Can the probabilistic automaton behind a language model's data be read back "
            "out of the model?",
            source="The question follows “Learning Deterministic Weighted Automata with Queries "
            f"and Counterexamples” (Weiss et al., 2019). {SOURCE}",
            note="A small language model learns a known probabilistic automaton, either in its "
            "weights or from a prompt. An automaton is then extracted from the model's "
            "probabilities for the next symbol, and compared with the model and with the "
            "true automaton.",
            terms=SEQUENCE_TERMS | {"n-gram": _NGRAM},
        ),
        Answer(
            title="Does the extracted automaton always have the true transitions?",
            metric="true transitions",
            reaches=1,
            also=("states", "true states"),
            note="The percentage is of the extractions: one for each seed, or with RegBench one "
            "for each prompt.",
        ),
        Answer(
            title="Is it closer to the model than the best n-gram of its size?",
            metric="TVD",
            beats="n-gram's TVD",
            lowest=True,
        ),
        Table(
            title="Beside the true automaton",
            metrics=("true states", "states", "true transitions", "*TVD to the truth"),
            note="TVD is the mean total variation distance between two next-symbol distributions, "
            "here on prefixes of true words. An automaton has the true transitions if its steps "
            f"with a probability of {lm.LIKELY} or more form the true graph. With RegBench, each "
            "figure is a mean over the prompts.",
        ),
        Table(
            title="Beside the model",
            metrics=("states", "TVD", "TVD, unseen", "*gram's TVD", "largest *"),
            note="These are on held-out words that the model itself wrote. Unseen prefixes are "
            "those that extraction never used. The n-gram has as many contexts as the automaton "
            "has states. The largest automaton is the last of the frontier.",
        ),
        Curves(
            title="Size against TVD to the model",
            names=("extracted automaton", "best n-gram"),
            x="states",
            y="TVD to the model",
            log_x=True,
            note="With RegBench, this is the first prompt.",
        ),
    ],
)
