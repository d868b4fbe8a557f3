"""Any models on any task, with the same budget and tuning for each."""

from dfa_experiments._api import Curves, Introduction, Plot, Preset, Run, Study, Table
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies.compare._other_task import TestedSettings


def measure(settings: TestedSettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    measures.record_training(run, trained)
    measures.record_tests(run, trained, settings.tested(trained.task))


study = Study(
    name="icl-compare",
    summary="Any models on any task, beside the task's baselines.",
    settings=TestedSettings,
    needs=measures.needs_training,
    measure=measure,
    quick=Preset(
        {"model": list(wording.MODEL_NAMES)[:3], "task": "3S3A", "epochs": 3, "lr": "auto"}
    ),
    paper=Preset(
        measures.AUTO | {"model": list(wording.MODEL_NAMES), "epochs": 20, "lr": "auto"}, seeds=5
    ),
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="Which model does best on the task, and how does it compare with the task's "
            "baselines?",
            source="The default task comes from “In-Context Learning and Finite Automata” "
            "(Agarwal, Davis, Lee and O'Bannon, 2025), but the study takes any task.",
            note="Each model is trained on the task's training data. It keeps the weights that "
            "were best on the validation data, and is then scored on the test data, as the "
            "baselines are. Accuracy is the share of the scored positions at which the "
            "prediction is right.",
            terms=wording.SEQUENCE_TERMS,
        ),
        wording.MOST_ACCURATE,
        wording.REACHES_CEILING,
        wording.BEATS_BASELINES,
        wording.BY_TASKS,
        Table(
            title="Models",
            metrics=("accuracy*", "exact match*", "*"),
            without=("baseline *", "ceiling", "ceiling (*", wording.RENAMED, f"{wording.SEEN}*"),
            note="A model reads the data's own tokens, whatever it predicted earlier. A name in "
            "brackets is that of a test set. The steps are those of the whole training.",
        ),
        Table(
            title="Baselines",
            metrics=("baseline *",),
            pool=wording.OF_THE_MODEL,
            note="The task's baselines, scored on the same samples as the models.",
        ),
        wording.OVERLAP,
        wording.BY_LENGTH,
        Plot(title="Accuracy by snapshot", x="snapshot*", y=("accuracy", "accuracy (*")),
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
