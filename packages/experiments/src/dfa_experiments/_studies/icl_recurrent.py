"""Figures 2 and 4: the LSTMs and the Elman RNN."""

from dfa_experiments._api import Curves, Preset, Run, Study, Table
from dfa_experiments._measures.in_context import (
    SCORING,
    needs_training,
    record_accuracy,
    record_training,
)
from dfa_experiments._papers.agarwal import LARGE_LSTM, SMALL_LSTM, paper_accuracy
from dfa_experiments._work.in_context import InContextSettings

_RNN = {"model": "rnn-68k", "epochs": 10, "task": ["3S3A", "5S5A"]}
_PAPER_LOSS = {("rnn-68k", "3S3A"): 0.8, ("rnn-68k", "5S5A"): 1.6}


def measure(settings: InContextSettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    record_accuracy(run, trained.model, trained.data.test, paper_accuracy(settings))
    record_training(run, trained)
    history = trained.histories[-1]
    loss = history.losses[-history.steps_per_epoch :].mean()
    run.record("last training loss", loss, paper=_PAPER_LOSS.get((settings.model, settings.task)))
    run.record("validation by epoch 10", history.validation_accuracies[:10].max(), percent=True)


study = Study(
    name="icl-recurrent",
    summary="The 68k and 531k LSTMs and the 68k RNN (Figures 2 and 4).",
    settings=InContextSettings,
    needs=needs_training,
    measure=measure,
    quick=Preset({"model": ["lstm-68k", "lstm-531k", "rnn-68k"], "task": "3S3A", "epochs": 3}),
    paper=Preset(SMALL_LSTM, LARGE_LSTM, _RNN, seeds=5),
    views=[
        Table(
            title="Accuracy",
            metrics=("accuracy", "ceiling", "validation by epoch 10", "last training loss"),
            note=f"{SCORING} The authors' code stops after 10 epochs.",
        ),
        Curves(title="Training", names=("training loss", "validation accuracy")),
    ],
)
