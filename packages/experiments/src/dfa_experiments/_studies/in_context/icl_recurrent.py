"""Figures 2 and 4: the LSTMs and the Elman RNN."""

import math

from dfa_experiments._api import Curves, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared import measures, wording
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
    measures.record_tests(run, trained, paper=paper_accuracy(settings))
    measures.record_training(run, trained)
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
    needs=measures.needs_training,
    measure=measure,
    quick=Preset(
        {"model": ["lstm-68k", "lstm-531k", "rnn-68k"], "task": "3S3A", "epochs": 3},
        recipes=RECIPES,
    ),
    paper=Preset(
        SMALL_LSTM | measures.AUTO,
        LARGE_LSTM | measures.AUTO,
        _RNN | measures.AUTO,
        seeds=5,
        recipes=RECIPES,
    ),
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="Can recurrent networks learn an automaton from its walks in their prompt?",
            source=f"{SOURCE} This study repeats its Figures 2 and 4.",
            note=wording.IN_CONTEXT,
            terms=wording.SEQUENCE_TERMS,
        ),
        wording.REACHES_CEILING,
        wording.MOST_ACCURATE,
        Table(
            title="Accuracy",
            metrics=(
                "accuracy*",
                "exact match*",
                "ceiling*",
                "validation by epoch 10",
                "*training loss*",
            ),
            note=f"{measures.SCORING} The authors' code stops after 10 epochs.",
        ),
        wording.OVERLAP,
        Curves(title="Training", names=("training loss", "validation accuracy")),
    ],
)
