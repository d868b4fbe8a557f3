"""RegBench: learning in context a regular language whose states are never shown."""

from typing import Literal

from dfa_experiments._api import Answer, Curves, Introduction, Plot, Preset, Run, Study, Table
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies.in_context._akyurek import (
    LEARNER,
    MODELS,
    NGRAMS,
    QUICK_LEARNER,
    SET_UP,
    SOURCE,
)
from dfa_experiments._work.in_context import InContextSettings


class RegBenchSettings(InContextSettings):
    task: Literal["regbench"] = "regbench"
    """Use icl-compare for any other task."""


def measure(settings: RegBenchSettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    measures.record_training(run, trained)
    measures.record_tests(run, trained, papers=NGRAMS)


_BOTH_SIZES = measures.AUTO | SET_UP | {"train_samples": [2500, 40_000], "epochs": 200}
_BOTH_SIZES |= {"lr": [1e-3, 5e-3]}

study = Study(
    name="icl-regbench",
    summary="RegBench: regular languages with hidden states, beside in-context n-grams.",
    settings=RegBenchSettings,
    needs=measures.needs_training,
    measure=measure,
    quick=Preset(QUICK_LEARNER | {"model.ngram_heads": [0, 3]}),
    paper=Preset(
        LEARNER | measures.AUTO | {"model.ngram_heads": [0, 3], "train_samples": [2500, 40_000]},
        _BOTH_SIZES | {"model": ["transformer-52k", "mamba2", "deltanet", "gru", "lstm-531k"]},
        seeds=3,
    ),
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="Can a model learn a regular language from example strings in its prompt?",
            source=SOURCE,
            note="Each prompt lists strings from a new random automaton, whose states are never "
            "shown. The model predicts every next letter, and is right if its likeliest "
            "letter is one that the automaton allows. It is compared with n-gram baselines "
            "that count letters in the same prompt.",
            terms=wording.SEQUENCE_TERMS,
        ),
        Answer(
            title="Is the model more accurate than the best n-gram baseline?",
            metric="accuracy",
            beats="baseline *: accuracy",
        ),
        Answer(
            title="Are its probabilities closer to the true ones than those of the best n-gram "
            "baseline?",
            metric="TVD",
            beats="baseline *: TVD",
            lowest=True,
        ),
        Table(
            title="Models",
            metrics=("accuracy", "TVD", "parameters", "steps"),
            note="Accuracy is the share of positions whose likeliest letter is legal. TVD is the "
            "mean total variation distance to the true distribution of the next letter. Test "
            f"automata are never training automata. {MODELS}",
        ),
        Table(
            title="In-context n-grams",
            metrics=("baseline *",),
            without=("*exact match",),
            pool=(*wording.OF_TRAINING, "train_samples"),
            note="They count the prompt so far and need no training. The smoothed ones leave part "
            "of the probability to letters that have not yet followed the context.",
        ),
        Plot(title="TVD by training automata", x="train_samples*", y=("TVD",), log_x=True),
        Curves(
            title="Training",
            names=("training loss", "validation loss"),
            band=True,
        ),
    ],
)
