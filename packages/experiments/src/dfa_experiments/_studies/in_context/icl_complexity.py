"""The paper's future work: what makes an automaton hard to learn in context."""

from typing import ClassVar

import numpy as np

from dfa_core import TransitionSystem
from dfa_experiments._api import Answer, Curves, Introduction, Plot, Preset, Run, Study, Table
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies._shared.trajectory_settings import TrajectorySettings
from dfa_experiments._studies.in_context._agarwal import (
    CONV_ATTENTION,
    RECIPES,
    SOURCE,
    TRANSFORMER,
)

_MEASURES = {
    "excess edges": "excess_edges",
    "absorbing states": "absorbing_states",
    "components": "components",
}
_TERMS = {
    "excess edges": "The pairs of a state and a successor, less the number of states.",
    "absorbing states": "The states that no action leaves.",
    "components": "The sets of states that can all reach each other.",
}
_LEAST_AUTOMATA = 10
_TASKS = [f"{states}S{actions}A" for states in (3, 5, 10, 20) for actions in (3, 5, 10)]


class ComplexitySettings(TrajectorySettings):
    _refused: ClassVar[set[str]] = {"files"}


def measure(settings: ComplexitySettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    test, accuracies = trained.data.test, trained.histories[-1].accuracies
    run.record("transitions", test.task.num_states * test.task.num_actions)
    run.record("demonstration steps", test.task.demo_steps)
    errors = 1 - measures.record_accuracy(run, trained.model, test).mean(axis=1)
    measures.record_training(run, trained)
    run.record("steps to 90%", measures.step_reaching(accuracies, 0.9))
    run.record("steps to 99%", measures.step_reaching(accuracies, 0.99))

    solver_errors = 1 - measures.solver_hits(test).mean(axis=1)
    actions = [str(action) for action in range(test.task.num_actions)]
    measured = [TransitionSystem(actions, table).complexity() for table in test.tables]
    for name, attribute in _MEASURES.items():
        values = np.array([getattr(complexity, attribute) for complexity in measured])
        for who, own in (("", errors), ("solver ", solver_errors)):
            varies = values.std() > 0 and own.std() > 0
            run.record(f"{who}r, {name}", np.corrcoef(values, own)[0, 1] if varies else np.nan)
        levels = [v for v in np.unique(values) if (values == v).sum() >= _LEAST_AUTOMATA]
        rates = [errors[values == level].mean() for level in levels]
        run.curve(f"error by {name}", levels, rates, percent=True)


study = Study(
    name="icl-complexity",
    summary="Training steps and error against states, actions and Oprea's measures.",
    settings=ComplexitySettings,
    needs=measures.needs_training,
    measure=measure,
    quick=Preset(
        CONV_ATTENTION
        | {"task": ["3S3A", "5S5A", "10S5A"], "validation_samples": 500, "gap": 0.002},
        recipes=RECIPES,
    ),
    paper=Preset(
        CONV_ATTENTION | {"task": _TASKS, "epochs": 15} | measures.AUTO,
        TRANSFORMER | {"task": _TASKS[1:]} | measures.AUTO,
        seeds=5,
        recipes=RECIPES,
    ),
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="What makes an automaton hard to learn in context?",
            source=f"{SOURCE} That paper leaves this question to future work, and takes its "
            "measures of complexity from Oprea (2020).",
            note=f"{wording.IN_CONTEXT} Models are trained on automata of several sizes. Within "
            "one size, the error on each test automaton is set against three measures of its "
            "structure.",
            terms=wording.SEQUENCE_TERMS | _TERMS,
        ),
        Answer(
            title="Which task takes the fewest training steps to reach an accuracy of 90%?",
            metric="steps to 90%",
            lowest=True,
            also=("transitions",),
            over=("task", "task.*"),
            note="A case that never reaches 90% cannot be judged.",
        ),
        Answer(
            title="Within one size, how strongly does each measure go with the model's errors?",
            metric="r, excess edges",
            also=("r, absorbing states", "r, components"),
            note="Each r is a correlation, from -1 to 1. Without any errors there is none.",
        ),
        wording.REACHES_CEILING,
        Table(
            title="Learning against size",
            metrics=("demonstration steps", "steps to 90%", "steps to 99%", "accuracy", "ceiling"),
            note="The steps are those of the last stage of training, until the mean accuracy of "
            f"25 batches reaches that level. {measures.SCORING}",
        ),
        Plot(
            title="Steps against size", x="transitions", y=("steps to 90%",), by="model", log_x=True
        ),
        Plot(
            title="Accuracy against size",
            x="transitions",
            y=("accuracy", "ceiling"),
            by="model",
            log_x=True,
        ),
        Table(
            title="Error against complexity",
            metrics=tuple(f"{who}r, {name}" for name in _MEASURES for who in ("", "solver ")),
            note="Each r is Pearson's correlation, over the test automata, between the error "
            "rate and one measure. A positive r means that the measure goes with more "
            "errors.",
        ),
        Curves(
            title="Error by measure",
            names=tuple(f"error by {name}" for name in _MEASURES),
            x="the measure's value",
            y="error rate",
            note=f"A value is drawn if at least {_LEAST_AUTOMATA} test automata have it.",
        ),
    ],
)
