"""Figures 2 and 4: the LSTMs and the Elman RNN."""

import math

from dfa_experiments._api import Curves, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared.measures import (
    AUTO,
    SCORING,
    needs_training,
    record_tests,
    record_training,
)
from dfa_experiments._studies._shared.wording import (
    IN_CONTEXT,
    MODEL_NAMES,
    MOST_ACCURATE,
    OVERLAP,
    REACHES_CEILING,
    SEQUENCE_TERMS,
)
from dfa_experiments._studies.in_context._agarwal import (
    LARGE_LSTM,
    RECIPES,
    RNN,
    SMALL_LSTM,
    SOURCE,
    paper_accuracy,
)
from dfa_experiments._work.in_context import InContextSettings

_RNN = RNN | {"task": ["3S3A", "5S5A"]}
_PAPER_LOSS = {("rnn-68k", "3S3A"): 0.8, ("rnn-68k", "5S5A"): 1.6}


def measure(settings: InContextSettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    record_tests(run, trained, paper=paper_accuracy(settings))
    record_training(run, trained)
    history = trained.histories[-1]
    published = None if settings.task_options else _PAPER_LOSS.get((settings.model, settings.task))
    run.record("last training loss", history.losses[-1])
    last_epoch = history.losses[-history.steps_per_epoch :]
    run.record("training loss in the last epoch", last_epoch.mean(), paper=published)
    early = history.validation_accuracies[history.validation_steps <= 10 * history.steps_per_epoch]
    run.record("validation by epoch 10", max(early, default=math.nan), percent=True)


study = Study(
    name="icl-recurrent",
    summary="The 68k and 531k LSTMs and the 68k RNN (Figures 2 and 4).",
    settings=InContextSettings,
    needs=needs_training,
    measure=measure,
    quick=Preset(
        {"model": ["lstm-68k", "lstm-531k", "rnn-68k"], "task": "3S3A", "epochs": 3},
        recipes=RECIPES,
    ),
    paper=Preset(SMALL_LSTM | AUTO, LARGE_LSTM | AUTO, _RNN | AUTO, seeds=5, recipes=RECIPES),
    names=MODEL_NAMES,
    views=[
        Introduction(
            title="Can recurrent networks learn an automaton from its walks in their prompt?",
            source=f"{SOURCE} This study repeats its Figures 2 and 4.",
            note=IN_CONTEXT,
            terms=SEQUENCE_TERMS,
        ),
        REACHES_CEILING,
        MOST_ACCURATE,
        Table(
            title="Accuracy",
            metrics=(
                "accuracy*",
                "exact match*",
                "ceiling*",
                "validation by epoch 10",
                "*training loss*",
            ),
            note=f"{SCORING} The authors' code stops after 10 epochs.",
        ),
        OVERLAP,
        Curves(title="Training", names=("training loss", "validation accuracy")),
    ],
)
