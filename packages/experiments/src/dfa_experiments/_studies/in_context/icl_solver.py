"""Section 4.1: how long the demonstrations must be for the table solver."""

import math
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from dfa_core import AutomatonError, shortest_demonstration_length
from dfa_experiments._api import Answer, Curves, Introduction, Preset, Run, Settings, Study, Table
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies._shared.example import record_prompt
from dfa_experiments._studies.in_context._agarwal import QUERY_LENGTHS, SOLVER, SOURCE
from icl_data import TrajectorySet, TrajectoryTask, make_trajectories

_MODES: tuple[Literal["free-running", "teacher-forced", "learning"], ...] = (
    "free-running",
    "teacher-forced",
    "learning",
)
_PAPER_STEPS = {"3S3A": 30, "5S5A": 90}
_GRIDS = {"task": "3S3A"}, {"task": "5S5A", "query_length": QUERY_LENGTHS}


def _size(name: str) -> str:
    TrajectoryTask.preset(name)
    return name.upper()


class SolverSettings(Settings):
    task: Annotated[str, AfterValidator(_size)] = "5S5A"
    """States and actions."""
    automata: Literal["spanning", "uniform"] = "spanning"
    """How tables are drawn; the paper's are spanning."""
    query_length: int | None = Field(None, ge=1, le=1_000_000)
    """The query's steps. At the task's own (none), demonstration lengths are searched too."""
    samples: int = Field(2000, ge=1, le=10_000_000)
    """Automata for each figure."""
    target: float = Field(0.995, gt=0, le=1)
    """The free-running accuracy that the demonstrations must give."""


def measure(settings: SolverSettings, run: Run) -> None:
    def draw(task: TrajectoryTask) -> TrajectorySet:
        return make_trajectories(task, sizes=(0, 0, settings.samples), seed=run.seed).test

    usual = TrajectoryTask.preset(settings.task, kind=settings.automata)
    task = replace(usual, query_steps=settings.query_length or usual.query_steps)
    published = SOLVER.get(task.query_steps) if settings.task == "5S5A" else None
    data = draw(task)
    for mode in _MODES:
        paper = published if mode == "free-running" else None
        measures.record_hits(run, mode, data.solver_predictions(mode) == data.targets, paper=paper)
    record_prompt(run, data, data.solver_predictions("learning"), note="The solver answers.")
    if task != usual:
        return

    lengths = sorted({max(1, round(task.demo_steps * sixths / 6)) for sixths in range(2, 11)})
    sets = [draw(replace(task, demo_steps=steps)) for steps in lengths]
    for mode in _MODES:
        rates = [(d.solver_predictions(mode) == d.targets).mean() for d in sets]
        run.curve(mode, lengths, rates, percent=True)
    try:
        shortest: float = shortest_demonstration_length(
            task.num_states,
            task.num_actions,
            seed=run.seed,
            target=settings.target,
            query_length=task.query_steps,
            samples=settings.samples,
            kind=task.kind,
        )
    except AutomatonError as error:
        shortest = math.nan
        run.note("No length reaches the target", str(error))
    run.record("shortest demonstrations", shortest, paper=_PAPER_STEPS.get(settings.task))


study = Study(
    name="icl-solver",
    summary="The table solver against demonstration length, and the 99.5% rule (Section 4.1).",
    settings=SolverSettings,
    measure=measure,
    quick=Preset(*_GRIDS, by="task"),
    paper=Preset(*_GRIDS, seeds=5, by="task"),
    views=[
        Introduction(
            title="How long must the demonstrations be for a prompt to reveal its automaton?",
            source=f"{SOURCE} This study repeats its Section 4.1.",
            note="Each prompt shows a few walks through a random automaton, as states and "
            "actions in turn. These are the demonstrations. A last walk follows, the "
            "query, in which each next state must be predicted. No model is trained here: "
            "the table solver gives the answers.",
            terms=wording.SEQUENCE_TERMS,
        ),
        Answer(
            title="How many steps must each demonstration have for the free-running solver to "
            "reach the target, which is 99.5% by default?",
            metric="shortest demonstrations",
            note="A case in which no length reaches the target cannot be judged. The search draws "
            "its own automata, so with few samples it can disagree with the next answer.",
        ),
        Answer(
            title="Does it reach 99.5% with the task's own demonstrations?",
            metric="free-running",
            reaches=0.995,
        ),
        Table(
            title="The solver's accuracy",
            metrics=_MODES,
            note="This is the share of the query's steps that the solver predicts. The models "
            "are teacher-forced. In the mode learning, the solver is too, and it also "
            "remembers the query so far. That mode gives the models' ceiling.",
        ),
        Table(
            title="The length that the rule gives",
            metrics=("shortest demonstrations",),
            note="This is the number of steps in each of 3 demonstrations at which the "
            "free-running accuracy reaches the target. A dash means that no number does, "
            "because a walk that is trapped shows nothing new.",
        ),
        Curves(
            title="Accuracy against demonstration length",
            names=_MODES,
            x="steps in each demonstration",
            y="accuracy",
            log_x=True,
        ),
    ],
)
