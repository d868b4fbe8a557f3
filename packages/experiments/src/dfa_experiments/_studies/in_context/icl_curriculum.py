"""Figure 6: the curriculum, its direct control, and each phase transition."""

from dfa_experiments._api import Curves, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies.in_context._agarwal import (
    INIT,
    RECIPES,
    SMALL_LSTM,
    SOURCE,
    TRANSFORMER,
    paper_accuracy,
)
from dfa_experiments._work.in_context import InContextSettings

_BOTH = {"curriculum": ["3S3A", "none"]}
_VARIED = {"model.layers": [2, 3], "model.init": ["shared", "paper"]}


def measure(settings: InContextSettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    measures.record_tests(run, trained, paper=paper_accuracy(settings))
    measures.record_training(run, trained)
    *earlier, last = trained.histories
    if earlier:
        run.record("first transition", measures.step_reaching(earlier[0].accuracies, 0.95))
    run.record("last transition", measures.step_reaching(last.accuracies, 0.95))


study = Study(
    name="icl-curriculum",
    summary="Whether a model learns 5S5A directly, or only after 3S3A (Figure 6).",
    settings=InContextSettings,
    needs=measures.needs_training,
    measure=measure,
    quick=Preset(TRANSFORMER | _BOTH, recipes=RECIPES),
    paper=Preset(
        TRANSFORMER | _BOTH | _VARIED | measures.AUTO,
        SMALL_LSTM | _BOTH | measures.AUTO,
        seeds=5,
        recipes=RECIPES,
    ),
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="Does a model learn automata in context directly, or only after training on "
            "smaller ones?",
            source=f"{SOURCE} This study repeats its Figure 6.",
            note=f"{wording.IN_CONTEXT} A model trains either on the task itself or through a "
            "curriculum.",
            terms=wording.SEQUENCE_TERMS,
        ),
        wording.REACHES_CEILING,
        Table(
            title="Accuracy",
            metrics=("accuracy*", "exact match*", "ceiling*", "steps"),
            note=f"{measures.SCORING} {INIT}",
        ),
        Table(
            title="Phase transitions",
            metrics=("first transition", "last transition"),
            note="A transition is the step at which the mean accuracy of 25 training batches "
            "first reaches 95%, within the first or the last stage of training. A dash means "
            "that it never does, or that there is no first stage. The paper finds them at "
            "steps 500 to 1,000 and 0 to 500, with batches of 24.",
        ),
        wording.OVERLAP,
        Curves(
            title="Training",
            names=("training loss", "training accuracy", "validation loss", "validation accuracy"),
            note="Each seed has a line, which breaks where the next stage begins.",
        ),
    ],
)
