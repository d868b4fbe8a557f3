"""The paper's future work: what makes an automaton hard to learn in context."""

import numpy as np

from dfa_core import TransitionSystem
from dfa_experiments._api import Curves, Plot, Preset, Run, Study, Table
from dfa_experiments._measures.in_context import (
    AUTO,
    SCORING,
    needs_training,
    record_accuracy,
    record_training,
    solver_hits,
    step_reaching,
)
from dfa_experiments._measures.trajectory_settings import TrajectorySettings
from dfa_experiments._papers.agarwal import CONV_ATTENTION, RECIPES, TRANSFORMER

_MEASURES = {
    "excess edges": "excess_edges",
    "absorbing states": "absorbing_states",
    "components": "components",
}
_LEAST_AUTOMATA = 10
_TASKS = [f"{states}S{actions}A" for states in (3, 5, 10, 20) for actions in (3, 5, 10)]


def measure(settings: TrajectorySettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    test, accuracies = trained.data.test, trained.histories[-1].accuracies
    run.record("transitions", test.task.num_states * test.task.num_actions)
    run.record("demonstration steps", test.task.demo_steps)
    errors = 1 - record_accuracy(run, trained.model, test).mean(axis=1)
    record_training(run, trained)
    run.record("steps to 90%", step_reaching(accuracies, 0.9))
    run.record("steps to 99%", step_reaching(accuracies, 0.99))

    solver_errors = 1 - solver_hits(test).mean(axis=1)
    actions = [str(action) for action in range(test.task.num_actions)]
    measured = [TransitionSystem(actions, table).complexity() for table in test.tables]
    for name, attribute in _MEASURES.items():
        values = np.array([getattr(complexity, attribute) for complexity in measured])
        for who, own in (("", errors), ("solver ", solver_errors)):
            varies = values.std() > 0 and own.std() > 0
            run.record(f"{who}r, {name}", np.corrcoef(values, own)[0, 1] if varies else np.nan)
        levels = [v for v in np.unique(values) if (values == v).sum() >= _LEAST_AUTOMATA]
        run.curve(f"error by {name}", levels, [errors[values == v].mean() for v in levels])


study = Study(
    name="icl-complexity",
    summary="Training steps and error against states, actions and Oprea's measures.",
    settings=TrajectorySettings,
    needs=needs_training,
    measure=measure,
    quick=Preset(
        CONV_ATTENTION
        | {"task": ["3S3A", "5S5A", "10S5A"], "validation_samples": 500, "gap": 0.002},
        recipes=RECIPES,
    ),
    paper=Preset(
        CONV_ATTENTION | {"task": _TASKS, "epochs": 15} | AUTO,
        TRANSFORMER | {"task": _TASKS[1:]} | AUTO,
        seeds=5,
        recipes=RECIPES,
    ),
    views=[
        Table(
            title="Learning against size",
            metrics=("demonstration steps", "steps to 90%", "steps to 99%", "accuracy", "ceiling"),
            note=f"Steps are of the last stage, by training accuracy over 25 batches. {SCORING}",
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
            note="Pearson's correlation, over the test automata, of each one's error rate with a "
            "measure of it. States are visible, so none of these automata is reducible.",
        ),
        Curves(
            title="Error by measure",
            names=tuple(f"error by {name}" for name in _MEASURES),
            x="the measure's value",
            note=f"Values that at least {_LEAST_AUTOMATA} test automata have.",
        ),
    ],
)
