"""Figure 8, and whether a model trained with absorbing states only repeats the state."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dfa_experiments._api import Answer, Curves, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies._shared.example import record_prompt
from dfa_experiments._studies._shared.trajectory_settings import TrajectorySettings
from dfa_experiments._studies.in_context._agarwal import (
    CONV_ATTENTION,
    RECIPES,
    SOURCE,
    TRANSFORMER,
)
from dfa_experiments._tasks.trajectories import is_new
from icl_data import TrajectorySet

_BOTH = {"absorbing": [True, False]}
_SCORED = ("model", "repeat", "ceiling")
_PARTS = {
    "all": "All steps, with an absorbing state",
    "before": "Before absorption",
    "after": "After absorption",
    "transfer": "Automata without an absorbing state",
}


class AbsorbingSettings(TrajectorySettings):
    _refused: ClassVar[set[str]] = {"files", "fresh", "hidden", "noise"}

    def splits(self, *, absorbing: bool) -> Any:
        """The task's data, as it is with this value of `absorbing`."""
        return self.model_copy(update={"absorbing": absorbing})._sources()[-1].make().data


def measure(settings: AbsorbingSettings, run: Run) -> None:
    from seq_models import evaluate

    trained = run.trained(settings.training(run.seed))
    measures.record_training(run, trained)
    trapped = settings.splits(absorbing=True).test
    usual = settings.splits(absorbing=False)
    # Each data set keeps only its own splits apart, and the usual one has absorbing states too.
    trapped = trapped.subset(is_new(trapped, (usual.train, usual.validation)))
    free = usual.test.subset(~_absorbing(usual.test).any(axis=1))
    absorbed = np.take_along_axis(_absorbing(trapped), trapped.queries.states[:, :-1], axis=1)
    run.record("steps absorbed", absorbed.mean(), percent=True)
    record_prompt(run, trapped, evaluate(trained.model, trapped.subset(slice(1))).predictions)

    def hits(data: TrajectorySet) -> dict[str, NDArray[np.bool_]]:
        repeat = data.queries.states[:, :-1] == data.targets
        found = measures.model_hits(trained.model, data), repeat, measures.solver_hits(data)
        return dict(zip(_SCORED, found, strict=True))

    for name, found in hits(trapped).items():
        for part, steps in (("all", None), ("before", ~absorbed), ("after", absorbed)):
            measures.record_hits(run, f"{name}, {part}", found, steps)
    for name, found in hits(free).items():
        measures.record_hits(run, f"{name}, transfer", found)


def _absorbing(data: TrajectorySet) -> NDArray[np.bool_]:
    """[samples, states]."""
    return np.asarray((data.tables == np.arange(data.tables.shape[1])[:, None]).all(axis=2))


study = Study(
    name="icl-absorbing",
    summary="What a model learns from automata with an absorbing state (Figure 8).",
    settings=AbsorbingSettings,
    needs=measures.needs_training,
    measure=measure,
    quick=Preset(
        TRANSFORMER | {"absorbing": True, "epochs": 5}, CONV_ATTENTION | _BOTH, recipes=RECIPES
    ),
    paper=Preset(
        TRANSFORMER | _BOTH | measures.AUTO,
        CONV_ATTENTION | _BOTH | measures.AUTO,
        seeds=5,
        recipes=RECIPES,
    ),
    names=wording.MODEL_NAMES,
    views=[
        Introduction(
            title="Does a model trained on automata with an absorbing state learn them, or only "
            "repeat the current state?",
            source=f"{SOURCE} This study starts from its Figure 8.",
            note=f"{wording.IN_CONTEXT} An absorbing state is one that no action leaves, so "
            "repeating the current state is right from there on. The setting absorbing says "
            "whether every training automaton has one.",
            terms=wording.SEQUENCE_TERMS,
        ),
        Answer(
            title="Before a walk is absorbed, does the model beat repeating the current state by "
            "more than one percentage point?",
            metric="model, before",
            beats="repeat, before",
            margin=0.01,
        ),
        Answer(
            title="On automata without an absorbing state, does the model come within one "
            "percentage point of the ceiling?",
            metric="model, transfer",
            reaches="ceiling, transfer",
            margin=0.01,
        ),
        Table(
            title="How much of a query is absorbed",
            metrics=("steps absorbed",),
            note="The column absorbing says what a model was trained on; all are tested on the "
            "same samples. The baseline repeat always predicts the current state. "
            f"{measures.SCORING}",
        ),
        *(
            Table(title=title, metrics=tuple(f"{name}, {part}" for name in _SCORED))
            for part, title in _PARTS.items()
        ),
        Curves(
            title="Validation",
            names=("validation loss", "validation accuracy"),
            note="The paper gives no figure, only that the loss is very low from the start.",
        ),
    ],
)
