"""The in-context task made harder and easier, each beside the best baseline that it has."""

from dataclasses import replace
from functools import lru_cache
from typing import Self

from pydantic import model_validator

from dfa_experiments._api import Answer, Curves, Introduction, Preset, Run, Study, Table, Task
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies.in_context._agarwal import SOURCE
from dfa_experiments._tasks.trajectories import is_trajectories
from dfa_experiments._work.in_context import InContextSettings
from icl_data import posterior_probabilities


class VariantSettings(InContextSettings):
    @model_validator(mode="after")
    def _trajectories(self) -> Self:
        if not is_trajectories(self.task):
            raise ValueError("This study varies trajectories. Use icl-compare for any other task.")
        return self


@lru_cache(maxsize=1)
def _with_bayes(task: Task) -> Task:
    return replace(task, baselines={"Bayes": posterior_probabilities, **task.baselines})


def measure(settings: VariantSettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    measures.record_training(run, trained)
    measures.record_tests(run, trained, _with_bayes(trained.task))


def _variants(size: str, mix: str, shared: dict[str, object]) -> list[dict[str, object]]:
    changes: list[dict[str, object]] = [
        {},
        {"task.hidden": 0.5},
        {"task.noise": 0.2},
        {"task.table_in_prompt": True, "task.num_demos": 0},
        {"task": mix},
    ]
    # The solver is not the best that can be done, so nothing stops at its level.
    return [{"task": size, "gap": None} | shared | change for change in changes]


_QUICK: dict[str, object] = {"model": "conv-attention", "epochs": 3, "test_samples": 500}
_PAPER = measures.AUTO | {
    "model": list(wording.MODEL_NAMES),
    "task.fresh": True,
    "epochs": 40,
    "schedule": "cosine",
}
_BAYES = (
    "The prediction of the posterior over all automata of the sample's size, given "
    "the tokens so far and the rate of noise. It is approximate, so a model may "
    "pass it slightly."
)

study = Study(
    name="icl-variants",
    summary="The in-context task with hidden states, noise, the table given, and mixed sizes.",
    settings=VariantSettings,
    needs=measures.needs_training,
    measure=measure,
    quick=Preset(*_variants("3S3A", "2S3A+3S3A+4S3A", _QUICK), by="task"),
    paper=Preset(*_variants("5S5A", "3S3A+4S4A+5S5A", _PAPER), seeds=3, by="task"),
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="Does a model still learn automata in context when the task is made harder or "
            "easier?",
            source=f"{SOURCE} The variants go beyond that paper.",
            note=f"{wording.IN_CONTEXT} A variant hides states of the query, adds noise to the "
            "demonstrations, lists the transitions outright, or mixes sizes. Each model is "
            "trained and tested on one variant.",
            terms=wording.SEQUENCE_TERMS | {"Bayes": _BAYES},
        ),
        Answer(
            title="Does the model come within one percentage point of the Bayes baseline?",
            metric="accuracy",
            reaches="baseline Bayes: accuracy",
            margin=0.01,
        ),
        Table(
            title="Models",
            metrics=("accuracy", "exact match", "baseline Bayes: accuracy", "parameters", "steps"),
            note="Accuracy is for each step of the query, and a hidden state is a target too.",
        ),
        Table(
            title="Baselines",
            metrics=("baseline *: accuracy",),
            pool=wording.OF_TRAINING,
            note="The solver looks transitions up, takes a vote where they conflict, and goes on "
            "from its own answer where a state is hidden. The n-grams know nothing of automata.",
        ),
        Curves(title="Training", names=("training loss", "validation accuracy"), band=True),
    ],
)
