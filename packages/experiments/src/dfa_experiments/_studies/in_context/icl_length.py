"""Tables 4 and 7, Figures 3 and 7: queries longer than in training."""

import math
from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from dfa_experiments._api import Introduction, Plot, Preset, Run, Study, Table
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies.in_context import _agarwal as paper
from dfa_experiments._tasks import registry
from dfa_experiments._tasks.trajectories import TrajectoryOptions, is_trajectories
from dfa_experiments._work.in_context import InContextSettings

_SHORT = {"query_length": paper.QUERY_LENGTHS}
_ALL = {"query_length": [*paper.QUERY_LENGTHS, 3000, 10000]}


class LengthSettings(InContextSettings):
    query_length: int = Field(100, ge=1, le=1_000_000)
    """The test query's steps, or the test words' length. Demonstrations stay as in training."""
    long_samples: int = Field(20, ge=1)
    """The test samples used for a query of over 600 steps."""
    free_running_length: int = Field(100, ge=0)
    """The longest query that is also run free."""

    @model_validator(mode="after")
    def _has_the_length(self) -> Self:
        if not ((family := registry.family_of(self.task)) and family.length_option):
            raise ValueError(f"{self.task} has no length to set. Use icl-compare with test.*.")
        learned = self.model_options.get("position") == "learned" and ":" not in self.model
        if learned and is_trajectories(self.task):
            from seq_models import TransformerConfig

            task = TrajectoryOptions.model_validate(self.task_options).tasks(self.task)[-1]
            demonstration = 2 * math.floor(task.demo_steps * (1 + task.variation) + 0.5) + 2
            tokens = task.num_demos * demonstration + 2 * self.query_length + 2
            most = self.model_options.get("max_length", TransformerConfig.max_length)
            if isinstance(most, int) and tokens > most:
                raise ValueError(
                    f"query_length={self.query_length} makes up to {tokens} tokens, and the "
                    f"learned position code has {most}. Raise model.max_length."
                )
        return self


def measure(settings: LengthSettings, run: Run) -> None:
    trained, length = run.trained(settings.training(run.seed)), settings.query_length
    if not is_trajectories(settings.task):
        drawing = replace(settings._drawing(), test_length=length)
        measures.record_tests(
            run, trained, registry.sources(settings._stages(), drawing)[-1].make()
        )
        return
    test = trained.data.test
    if length > paper.QUERY_LENGTHS[-1]:
        test = test.subset(slice(settings.long_samples))
    if length != test.task.query_steps:
        test = test.with_query_steps(length, seed=settings.data_seed)
    run.record("samples", len(test))
    measures.record_accuracy(run, trained.model, test, paper.paper_accuracy(settings, length))
    solver = measures.solver_hits(test, free_running=True)
    published = (
        paper.SOLVER.get(length) if (settings.task, settings.task_options) == ("5S5A", {}) else None
    )
    measures.record_hits(run, "solver free-running", solver, paper=published)
    if length <= settings.free_running_length:
        model = measures.model_hits(trained.model, test, free_running=True)
        published = paper.paper_whole_sequences(settings, length)
        measures.record_hits(run, "free-running", model)
        measures.record_hits(run, "whole sequences", model.all(axis=1), paper=published)
        measures.record_hits(run, "solver whole sequences", solver.all(axis=1))


study = Study(
    name="icl-length",
    summary="Queries of 100 to 10,000 steps, and position codes (Tables 4 and 7).",
    settings=LengthSettings,
    needs=measures.needs_training,
    measure=measure,
    quick=Preset(
        paper.TRANSFORMER | {"query_length": [100, 300, 600]},
        paper.CONV_ATTENTION | {"query_length": [100, 300, 600, 3000]},
        recipes=paper.RECIPES,
    ),
    paper=Preset(
        paper.TRANSFORMER | _ALL | {"model.position": ["rope", "none"]} | measures.AUTO,
        paper.TRANSFORMER
        | _SHORT
        | {"model.position": "learned", "model.max_length": 2048}
        | measures.AUTO,
        *(
            model | _ALL | measures.AUTO
            for model in (paper.CONV_ATTENTION, paper.SMALL_LSTM, paper.LARGE_LSTM)
        ),
        seeds=5,
        recipes=paper.RECIPES,
    ),
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="Does a model stay accurate on queries that are longer than those it was "
            "trained on?",
            source=f"{paper.SOURCE} This study repeats its Tables 4 and 7.",
            note=f"{wording.IN_CONTEXT} Each model is trained once, and then tested on queries of "
            "each length. The setting query_length counts their steps.",
            terms=wording.SEQUENCE_TERMS,
        ),
        wording.REACHES_CEILING,
        Plot(
            title="Accuracy against query length",
            x="query_length",
            y=("accuracy", "ceiling"),
            log_x=True,
        ),
        Table(
            title="Teacher-forced",
            metrics=("accuracy", "exact match", "ceiling", "solver", "baseline *", "samples"),
            note=f"{measures.SCORING} The paper's deviations are about 2.4 points for the small "
            "LSTM and 0.5 for the large one. The transformer's grows from 0.01 at 100 steps to "
            f"6.2 at 600. {paper.INIT}",
        ),
        Table(
            title="Free-running",
            metrics=(
                "free-running",
                "solver free-running",
                "whole sequences",
                "solver whole sequences",
            ),
            note="Each prediction is fed back as the next state. A whole sequence has no mistake.",
        ),
    ],
)
