"""Any models on Delétang's tasks, Dyck, flip-flop and associative recall."""

from collections.abc import Collection

from dfa_experiments._api import Answer, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared.measures import (
    AUTO,
    needs_training,
    record_tests,
    record_training,
)
from dfa_experiments._studies._shared.wording import (
    BEATS_BASELINES,
    BY_LENGTH,
    BY_TASKS,
    MODEL_NAMES,
    MOST_ACCURATE,
    OF_TRAINING,
    OVERLAP,
    SEQUENCE_TERMS,
)
from dfa_experiments._studies.suite._published import PROTOCOLS, published
from dfa_experiments._tasks.formal import DELETANG
from dfa_experiments._work.in_context import InContextSettings
from dfa_experiments._work.settings import TaskName
from icl_data import FORMAL_TASKS, FormalTask

_PARTS = FORMAL_TASKS | {"all": tuple(task for part in FORMAL_TASKS.values() for task in part)}


class SuiteSettings(InContextSettings):
    _takes_recipes = True

    task: TaskName = "final-parity"
    """A part of the suite (regular, stack, tape, recall or all), or any task by its name."""

    @classmethod
    def _fitted(cls, values: dict[str, object], given: Collection[str]) -> dict[str, object]:
        """A preset's sizes are for its own models, and its `task.*` for the task of their grid."""
        if "model" in given:
            values = {
                key: value
                for key, value in values.items()
                if key in given or not key.startswith(("model.", "parameters"))
            }
        return super()._fitted(values, {*given} - {"task"})


def measure(settings: SuiteSettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    record_training(run, trained)
    record_tests(run, trained, papers=published(settings))
    if isinstance(trained.data, FormalTask):
        run.record("chance", trained.data.chance, percent=True)


_MODELS = ["lstm-68k(layers=1)", "transformer-52k(heads=2)", "deltanet(heads=2,negative=true)"]
_QUICK: dict[str, object] = {"model": _MODELS, "parameters": 12_000, "lr": "auto", "epochs": 8}
_QUICK |= {"batch_size": 32, "train_samples": 3200, "validation_samples": 400, "test_samples": 920}
_SMALL_MQAR = {"task": "mqar", "task.length": 16, "task.vocabulary": 32}

_PAPER = AUTO | {"model": ["rnn-68k", "lstm-68k", "transformer-52k", "deltanet(negative=true)"]}
_PAPER |= {"lr": [1e-4, 3e-4, 1e-3], "schedule": "constant"}
_PAPER |= {"batch_size": 128, "train_samples": 128_000}
_FULL_MQAR = _PAPER | {"task": "mqar", "task.fresh": False, "lr": [1e-4, 4.6e-4, 2.2e-3, 1e-2]}
_FULL_MQAR |= {"train_samples": 100_000, "test_samples": 3000, "epochs": 64}

study = Study(
    name="formal-suite",
    summary="Any models on Delétang's tasks, Dyck, flip-flop and associative recall.",
    settings=SuiteSettings,
    needs=needs_training,
    measure=measure,
    quick=Preset(
        _QUICK | {"task": ["final-parity", "reverse", "bucket-sort"]},
        _QUICK | _SMALL_MQAR,
        by="task",
        recipes={"flip-flop": {"task.length": 64}},
        groups=_PARTS,
    ),
    paper=Preset(
        _PAPER | {"task": [*DELETANG, "dyck-2"], "max_steps": 1_000_000, "test_samples": 9200},
        _PAPER | {"task": "flip-flop", "max_steps": 10_000},
        *(
            _FULL_MQAR | {"task.length": length, "task.pairs": pairs}
            for length, pairs in ((64, 4), (128, 8), (256, 16), (512, 64))
        ),
        seeds=10,
        by="task",
        groups=_PARTS,
    ),
    names=MODEL_NAMES,
    views=[
        Introduction(
            title="Which of the usual formal tasks does each model solve?",
            source="The tasks come from “Neural Networks and the Chomsky Hierarchy” (Delétang et "
            "al., 2023), from flip-flop (Liu et al., 2023) and from zoology's MQAR.",
            note="In the regular, stack and tape tasks, a model reads an input and then one blank "
            "for each symbol of the answer, so it never reads the answer. It is trained on short "
            "inputs, and its accuracy is the mean over the lengths of longer ones. The recall "
            "tasks are tested at the length of their training.",
            terms=SEQUENCE_TERMS,
        ),
        Answer(
            title="Does the model solve the task, with an accuracy of 90% and above its baseline?",
            metric="accuracy*",
            reaches=0.9,
            beats=BEATS_BASELINES.beats,
        ),
        MOST_ACCURATE,
        BY_TASKS.model_copy(update={"groups": FORMAL_TASKS, "best_seed": True, "note": PROTOCOLS}),
        BY_LENGTH,
        Table(
            title="Models",
            metrics=("validation accuracy", "accuracy*", "exact match*", "parameters", "steps"),
            note="Validation has the lengths of training. A model that is poor there has not "
            "learned the task within its budget, and its test says nothing of longer inputs. "
            + PROTOCOLS,
        ),
        Table(
            title="Baselines",
            metrics=("chance", "baseline *: accuracy*"),
            pool=(*OF_TRAINING, "parameters"),
            note="Chance is a uniform guess. Each task also has a trivial rule, which needs no "
            "training and is scored on the same rows as the models.",
        ),
        OVERLAP,
    ],
)
