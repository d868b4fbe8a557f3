"""Whether an in-context learner forms an induction head, when, and whether it needs it."""

from itertools import combinations
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, model_validator

from dfa_experiments._api import Answer, Curves, Introduction, Preset, Run, Study, Table
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._studies._shared.measures import (
    AUTO,
    SCORING,
    model_hits,
    needs_training,
    record_accuracy,
    record_hits,
)
from dfa_experiments._studies._shared.trajectory_settings import TrajectorySettings
from dfa_experiments._studies._shared.wording import (
    IN_CONTEXT,
    MODEL_NAMES,
    REACHES_CEILING,
    SEQUENCE_TERMS,
)
from dfa_experiments._studies.in_context._agarwal import INIT, RECIPES, SOURCE, TRANSFORMER
from dfa_experiments._studies.mechanism._attention import (
    FOLLOWED,
    PAIR,
    PLACES,
    attention_shares,
    record_picture,
)
from icl_data import TrajectorySet

if TYPE_CHECKING:
    from seq_models import Decoder

_MOST_KNOCKED, _CONTROLS = 4, 6
_FORMED, _LEARNED = 0.5, 0.9


class MechanismSettings(TrajectorySettings):
    prompts: int = Field(200, ge=2)
    """The test prompts on which heads are measured and knocked out."""
    snapshot_prompts: int = Field(20, ge=1)
    """Those of them on which each snapshot is measured."""

    @model_validator(mode="after")
    def _has_attention(self) -> Self:
        mixers = self.model_options.get("mixers", "attention") if self.model == "decoder" else ""
        if not any(hint in f"{self.model} {mixers}" for hint in ("transformer", "attention", ":")):
            raise ValueError(f"This study looks at attention heads, and {self.model} has none.")
        return self


def measure(settings: MechanismSettings, run: Run) -> None:
    from seq_models import Decoder

    trained = run.trained(settings.training(run.seed))
    if not isinstance(model := trained.model, Decoder):
        raise ExperimentError("This study needs a model that `seq_models.build_model` made.")
    record_accuracy(run, model, trained.data.test)
    test = trained.data.test.subset(slice(settings.prompts))
    chosen_on = attention_shares(model, trained.data.validation.subset(slice(settings.prompts)))
    ranking = np.argsort(-chosen_on[FOLLOWED].mean(axis=0), kind="stable").tolist()
    best, heads = ranking[0], [divmod(n, model.config.heads) for n in range(len(ranking))]
    names = [f"layer {layer + 1}, head {head + 1}" for layer, head in heads]

    shares, even = attention_shares(model, test), attention_shares(None, test)
    for place in PLACES:
        for name, rows in ((place, shares[place][:, best]), (f"even: {place}", even[place][:, 0])):
            run.record(name, rows.mean(), samples=rows, percent=True)
    run.record("layer of the best head", heads[best][0] + 1)
    run.record("induction heads", (shares[FOLLOWED].mean(axis=0) > _FORMED).sum())
    record_picture(run, model, test, heads[best], names[best])
    without = [model_hits(model.without_heads([head]), test).mean() for head in heads]
    run.matrix(
        "Each head of the trained model",
        [shares[FOLLOWED].mean(axis=0), shares[PAIR].mean(axis=0), 1 - np.array(without)],
        columns=names,
        rows=[FOLLOWED, PAIR, "errors without it"],
    )
    _knock_out(run, model, test, [heads[n] for n in ranking])

    # Each snapshot is measured on the task that it was being trained on.
    tasks = [source.make().data.test for source in settings._sources()]
    ends = np.cumsum([len(history.losses) for history in trained.histories])
    steps, columns = list(trained.snapshots), []
    for done, (step, snapshot) in enumerate(trained.snapshots.items()):
        run.progress("snapshots", done, len(steps))
        assert isinstance(snapshot, Decoder)
        data = tasks[int(np.searchsorted(ends, step))].subset(slice(settings.snapshot_prompts))
        own = attention_shares(snapshot, data)
        accuracy = model_hits(snapshot, data).mean()
        columns.append([accuracy, *own[FOLLOWED].mean(axis=0), *own[PAIR].mean(axis=0)])
    table = np.array(columns).reshape(len(steps), 1 + 2 * len(heads)).T
    _record_course(run, steps, table, names, best)


def _knock_out(
    run: Run, model: "Decoder", test: TrajectorySet, ranked: list[tuple[int, int]]
) -> None:
    record_hits(run, "accuracy with every head", model_hits(model, test))
    rng = np.random.default_rng(run.seed)
    counts = range(1, min(_MOST_KNOCKED, len(ranked) // 2) + 1)
    for count in counts:
        run.progress("knocking out heads", count - 1, len(counts))
        others = list(combinations(ranked[count : count + 32], count))
        controls = [others[n] for n in rng.permutation(len(others))[:_CONTROLS]]
        for name, sets in (("the best", [ranked[:count]]), ("others", controls)):
            rows = np.mean([model_hits(model.without_heads(s), test) for s in sets], axis=(0, 2))
            label = f"accuracy without {name} ({count} head{'s' * (count > 1)})"
            run.record(label, rows.mean(), samples=rows, percent=True)


def _record_course(
    run: Run, steps: list[int], table: np.ndarray, names: list[str], best: int
) -> None:
    """`table` has a column for each snapshot: the accuracy, then two rows for each head."""
    if not steps:
        return
    accuracy, followed, pair = table[0], table[1 + best], table[1 + len(names) + best]
    for name, curve in (("accuracy", accuracy), (FOLLOWED, followed), (PAIR, pair)):
        run.curve(name, steps, curve, percent=True)
    run.matrix(
        "Every head along the training",
        table,
        x="step",
        columns=[f"{step:,}" for step in steps],
        rows=["accuracy", *(f"{place}: {name}" for place in (FOLLOWED, PAIR) for name in names)],
    )
    formed, learned = np.flatnonzero(followed > _FORMED), np.flatnonzero(accuracy >= _LEARNED)
    run.record("step of the head", steps[formed[0]] if len(formed) else np.nan)
    run.record("step of the jump", steps[learned[0]] if len(learned) else np.nan)
    both = len(formed) and len(learned)
    run.record("together", bool(both and abs(formed[0] - learned[0]) <= 1))


_SNAPSHOTS = TRANSFORMER | {"snapshots": 30}
study = Study(
    name="icl-mechanism",
    summary="Whether the transformer forms an induction head, when, and whether it needs it.",
    settings=MechanismSettings,
    needs=needs_training,
    measure=measure,
    quick=Preset(_SNAPSHOTS | {"task": "3S3A", "curriculum": "none", "epochs": 8}, recipes=RECIPES),
    paper=Preset(_SNAPSHOTS | AUTO, seeds=3, recipes=RECIPES),
    names=MODEL_NAMES,
    views=[
        Introduction(
            title="Does a transformer that learns automata in context form an induction head?",
            source=f"{SOURCE} The paper guesses that its transformer does, and does not check.",
            note=f"{IN_CONTEXT} An induction head would find where the query's state and action "
            "occurred before, and read what followed them. Each head is measured along the "
            "training, and the best ones are then knocked out.",
            terms=SEQUENCE_TERMS
            | {
                "best head": "The head of the trained model that puts most attention on what "
                "followed, on validation prompts.",
                FOLLOWED: "The share of a head's attention on the two tokens after earlier "
                "occurrences of the query's state and action: the next state and the next action.",
                PAIR: "The share of a head's attention on those earlier occurrences themselves.",
            },
        ),
        Answer(
            title="Does the best head put most of its attention on what followed the same state "
            "and action?",
            metric=FOLLOWED,
            beats=_FORMED,
            also=(f"even: {FOLLOWED}",),
        ),
        Answer(
            title="Does it put most on the next state itself, as a textbook induction head would?",
            metric="on the next state",
            beats=_FORMED,
            also=("on the next action",),
        ),
        Answer(
            title="Does that head form within one snapshot of the jump in accuracy?",
            metric="together",
            reaches=1,
            also=("step of the head", "step of the jump"),
        ),
        Answer(
            title="Does the model lose more than one percentage point without its best heads?",
            metric="accuracy without the best*",
            beats="accuracy with every head",
            margin=0.01,
            lowest=True,
        ),
        Answer(
            title="Does the model lose more without its best heads than without as many others?",
            metric="accuracy without others*",
            beats="accuracy without the best*",
        ),
        REACHES_CEILING.model_copy(update={"metric": "accuracy", "reaches": "ceiling"}),
        Curves(
            title="The best head beside the accuracy",
            names=("accuracy", FOLLOWED, PAIR),
            log_x=True,
            note="Each snapshot is measured on test prompts of the task that it was being trained "
            "on, so the curves dip where a curriculum moves on.",
        ),
        Table(
            title="Where the best head looks",
            metrics=("on *", "even: *", "layer of the best head", "induction heads"),
            note="Only query steps whose state and action occurred before count. Even attention "
            "gives every earlier token the same weight. A head counts as an induction head if "
            "more than half of its attention is on what followed.",
        ),
        Table(
            title="Knocking out heads",
            metrics=("accuracy*", "ceiling"),
            note="A head is knocked out by setting its output to zero. The control is the mean of "
            f"up to {_CONTROLS} random sets of the other heads, from any layer. Those include "
            f"heads on which an induction head depends. {SCORING} {INIT}",
        ),
    ],
)
