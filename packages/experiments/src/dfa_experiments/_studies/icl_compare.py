"""Any models on any task, with the same budget for each."""

from dfa_experiments._api import Curves, Plot, Preset, Run, Study, Table
from dfa_experiments._measures.comparison import MODEL_NAMES, OF_TRAINING
from dfa_experiments._measures.in_context import AUTO, needs_training, record_training
from dfa_experiments._measures.other_task import TestedSettings
from dfa_experiments._measures.tasks import RENAMED, RENAMED_NOTE, record_tests


def measure(settings: TestedSettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    record_training(run, trained)
    record_tests(run, trained.model, settings.tested(trained.task))


study = Study(
    name="icl-compare",
    summary="Any models on any task, beside the task's baselines.",
    settings=TestedSettings,
    needs=needs_training,
    measure=measure,
    quick=Preset({"model": list(MODEL_NAMES)[:3], "task": "3S3A", "epochs": 3}),
    paper=Preset(AUTO | {"model": list(MODEL_NAMES), "epochs": 20}, seeds=5),
    names=MODEL_NAMES,
    views=[
        Table(
            title="Models",
            without=("baseline *", "ceiling", "ceiling (*", RENAMED),
            note="Accuracy is the share of scored positions that a model predicts, reading the "
            "data's own tokens. A name in brackets is a test set's. Each model has the weights "
            "that were best on the validation data, and steps counts its whole training.",
        ),
        Table(
            title="Baselines",
            metrics=("baseline *",),
            pool=OF_TRAINING,
            note="The task's baselines, scored on the same samples as the models.",
        ),
        Table(title="Overlap", metrics=(RENAMED,), pool=OF_TRAINING, note=RENAMED_NOTE),
        Plot(title="Accuracy by the test's setting", x="test.*", y=("accuracy", "accuracy (*")),
        Plot(title="Accuracy by the task's setting", x="task.*", y=("accuracy", "accuracy (*")),
        Curves(
            title="Training",
            names=("training loss", "training accuracy", "validation loss", "validation accuracy"),
            band=True,
            note="A line is the mean over the seeds, and its band runs from the lowest to the "
            "highest. Where one seed has stopped, the others go on as thin lines.",
        ),
    ],
)
