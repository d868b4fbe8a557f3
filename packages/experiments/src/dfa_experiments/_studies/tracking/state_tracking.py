"""Which automata a model can track: train on short words, test on long ones, and extract."""

from collections.abc import Collection
from typing import Self, cast

import numpy as np
from pydantic import Field, model_validator

from dfa_experiments._api import Answer, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies._shared.example import record_prompt
from dfa_experiments._studies.tracking._tracked_machine import Tracker, record_machine
from dfa_experiments._tasks.registry import family_of
from dfa_experiments._tasks.tracking import TrackingOptions
from dfa_experiments._work.in_context import InContextSettings
from dfa_experiments._work.settings import TaskName
from icl_data import TrackingSet

LINEAR = ["mamba2", "deltanet", "deltaproduct"]


class TrackingSettings(InContextSettings):
    task: TaskName = "parity"
    """parity, arithmetic-5, a group such as Z7, S3 or A5, or automaton with task.source=."""
    max_queries: int = Field(20_000, ge=100)
    """The words that the extraction may ask."""

    @model_validator(mode="after")
    def _tracks_states(self) -> Self:
        if family_of(self.task) is not TrackingOptions:
            raise ValueError(f"{self.task} has no automaton to track. Use icl-compare for it.")
        return self

    @classmethod
    def _fitted(cls, values: dict[str, object], given: Collection[str]) -> dict[str, object]:
        """A preset's sizes and rate are for the linear models. Any other keeps its own."""

        def is_meant(key: str) -> bool:
            if key == "model.householders":
                return values["model"] == "deltaproduct"
            return values["model"] in LINEAR or not (key == "lr" or key.startswith("model."))

        fitted = super()._fitted(values, given)
        return {key: value for key, value in fitted.items() if key in given or is_meant(key)}


SOURCE = (
    "The question comes from “Unlocking State-Tracking in Linear RNNs Through "
    "Negative Eigenvalues” (Grazzi et al., 2025) and “DeltaProduct” (Siems et al., "
    "2025)."
)

MEDIANS = (
    "Its medians, for parity and arithmetic, are 0.999 and 0.826 for DeltaNet with negative "
    "eigenvalues, 0.010 and 0.214 without, and 0.003 and 0.018 for the transformer."
)

_TASKS = ("parity", "arithmetic-5")
_SCALED_ACCURACY = {  # the best of 3 runs (Table 3), by model and `negative`
    ("transformer-52k", False): (0.022, 0.031),
    ("deltanet", False): (0.017, 0.314),
    ("deltanet", True): (1.0, 0.971),
}


def paper_scaled_accuracy(settings: InContextSettings) -> float | None:
    """For the same kind of model, trained up to length 40 and tested from 40 to 256."""
    task = TrackingOptions.model_validate(settings.task_options)
    row = _SCALED_ACCURACY.get((settings.model, bool(settings.model_options.get("negative"))))
    lengths = task.length, task.test_length, task.test_from in (None, 40)
    if row is None or settings.task not in _TASKS or lengths != (40, 256, True):
        return None
    return row[_TASKS.index(settings.task)]


def measure(settings: TrackingSettings, run: Run) -> None:
    from seq_models import evaluate

    trained = run.trained(settings.training(run.seed))
    measures.record_training(run, trained)
    test = cast(TrackingSet, trained.task.tests[""])
    whole = TrackingSet(test.machine, test.tokens[:, 1:])
    scored = whole.targets >= 0
    predictions = evaluate(trained.model, whole).predictions
    wrong = scored & (predictions != whole.targets)
    record_prompt(run, test, predictions)

    long = test.targets >= 0
    measures.record_hits(run, "accuracy", ~wrong, long)
    measures.record_hits(run, "exact match", ~(wrong & long).any(axis=1), long.any(axis=1))
    words = cast(TrackingSet, trained.task.validation)
    measures.record_hits(
        run, "short accuracy", ~wrong, scored & (whole.positions < words.tokens.shape[1])
    )
    counts = np.bincount(test.targets[long])
    accuracy, chance = 1 - wrong[long].mean(), counts.max() / counts.sum()
    scaled = (accuracy - chance) / (1 - chance) if chance < 1 else np.nan
    run.record("chance", chance, percent=True)
    run.record("scaled accuracy", scaled, paper=paper_scaled_accuracy(settings))
    name = f"accuracy on {settings.task_options.get('source', settings.task)}"
    measures.record_lengths(run, name, trained.task, (whole, predictions))

    tracker = Tracker(trained.model, test)
    first_errors = [whole.subset(row).words[0][:n] for n, row in np.argwhere(wrong.T)[:1]]
    record_machine(
        run, tracker, tracker.extract(words, settings.max_queries, run.seed), first_errors
    )


_SHARED: dict[str, object] = {
    "model": [*LINEAR, "gru", "transformer-52k"],
    "model.negative": [False, True],
    "schedule": "one-cycle",
    "validation_samples": 500,
    "test_samples": 500,
}
# Without the convolution, a transition depends on its own symbol alone.
_ONE_LAYER = _SHARED | {"model.layers": 1, "model.conv_width": 0}
_SMALL = _ONE_LAYER | {"model.width": 32, "model.mlp_width": 32}
_GROUP = _SMALL | {"train_samples": 3200, "batch_size": 64, "lr": 0.02, "epochs": 16}
_S3 = _GROUP | {"task": "S3", "task.length": 16, "model": ["deltanet", "deltaproduct"]}
_S4 = _S3 | {"task": "S4", "task.growth": 16, "epochs": 24, "model.householders": 3}
# A high rate saturates the sigmoid. An eigenvalue that only nears -1 fades on long words.
_PARITY = _SMALL | {"task": "parity", "task.growth": 3, "lr": 0.1, "weight_decay": 0.1}
_PARITY |= {"train_samples": 1600, "batch_size": 32, "epochs": 14, "model.heads": 2}

_FULL = measures.AUTO | {
    "model": [*LINEAR, "gru", "lstm-68k", "rnn-68k", "transformer-52k", "conv-attention"]
}
_LARGE = _FULL | {"model.width": 128, "model.mlp_width": 256, "model.head_size": 32, "lr": 3e-3}
_LARGE |= {"train_samples": 25_600, "batch_size": 256, "epochs": 200, "max_queries": 200_000}
_WORD_PROBLEMS = _ONE_LAYER | _LARGE | {"task.length": 128, "task.test_length": 512}
_WORD_PROBLEMS |= {"task": ["Z60", "S3", "S4", "A5", "S5"], "task.growth": 120}

_TERMS = {
    "exact": "The extracted machine equals the true one, and its fidelity is at least 99%.",
    "chance": "The accuracy of always giving the commonest output.",
}

study = Study(
    name="state-tracking",
    summary="Which automata a model can track, at what lengths, and the machine that it runs.",
    settings=TrackingSettings,
    needs=measures.needs_training,
    measure=measure,
    measure_on_cpu=True,
    quick=Preset(_S3, _PARITY, by="task", recipes={"S3": _S3, "S4": _S4}),
    paper=Preset(
        _WORD_PROBLEMS | {"model.heads": 8, "model.householders": [2, 3, 4]},
        _PARITY | _FULL | {"epochs": 100},
        _SHARED | _LARGE | {"task": "arithmetic-5", "task.growth": 60, "model.layers": 3},
        seeds=3,
        by="task",
    ),
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="Can a model follow the state of an automaton on words longer than those it "
            "was trained on?",
            source=SOURCE,
            note="A model learns one fixed automaton: after each symbol of a word, it must give "
            "the automaton's output. It is trained on short words and tested on long ones. "
            "The Moore machine that it runs on short words is then extracted and compared "
            "with the true one.",
            terms=wording.SEQUENCE_TERMS | _TERMS,
        ),
        Answer(
            title="Does the model reach an accuracy of 99% on words as short as those of its "
            "training?",
            metric="short accuracy",
            reaches=0.99,
        ),
        Answer(
            title="Does it reach 99% on the long words?",
            metric="accuracy",
            reaches=0.99,
            also=("chance",),
        ),
        Answer(
            title="Is the machine that is extracted from short words exact?",
            metric="exact",
            reaches=1,
            also=("fidelity", "states", "true states"),
        ),
        wording.MOST_ACCURATE,
        wording.BY_TASKS,
        Table(
            title="Accuracy on long words",
            metrics=(
                "short accuracy",
                "accuracy",
                "exact match",
                "chance",
                "scaled accuracy",
                "parameters",
            ),
            note="Training words have up to task.length symbols. The short accuracy is on the test "
            "words' prefixes of that many, and the accuracy is from there to task.test_length. "
            "Scaled accuracy puts chance at 0. The paper's figures are the best of 3 runs, and "
            "ours are means. Its models are larger and trained in another way (Grazzi et al. "
            f"2025). {MEDIANS}",
        ),
        Table(
            title="Extracted machines",
            metrics=("exact", "states", "true states", "fidelity", "shortest *", "steps"),
            note="The extraction asks the model about words of up to the training length. Where "
            "its machine is not the true one, the shortest difference is the length of a "
            "shortest word that tells them apart. The shortest error is the length of the "
            "shortest word found, by the extraction or among the test words, on which the "
            "model itself is wrong. Where the task scores no output, as after an operator, the "
            "extraction is told so and the model is not asked.",
        ),
        wording.BY_LENGTH.model_copy(update={"names": ("accuracy on *",), "by": (), "log_x": True}),
    ],
)
