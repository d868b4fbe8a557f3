"""Tables 2, 3, 5 and 6: every architecture over the whole grid of settings."""

from dfa_experiments._api import Plot, Preset, Run, Study, Table
from dfa_experiments._measures.in_context import (
    AUTO,
    SCORING,
    needs_training,
    record_training,
)
from dfa_experiments._measures.tasks import record_tests
from dfa_experiments._papers.agarwal import paper_parameters
from dfa_experiments._work.in_context import InContextSettings

_GRID: dict[str, object] = {
    "lr": [1e-4, 5e-4, 1e-3, 2e-3, 5e-3, 1e-2],
    "batch_size": [16, 24, 32],
    "weight_decay": [0.0, 1e-5, 1e-4],
}
_RECURRENT: dict[str, object] = {
    "model": ["lstm-68k", "rnn-68k"],
    "model.width": [32, 64, 128, 256],
    "model.layers": [1, 2],
    "epochs": 20,
}
_TRANSFORMERS = [
    {"model": "transformer-52k", "model.width": width, "model.heads": heads, "model.mlp_width": mlp}
    for width, heads, mlp in (
        *((32, 2, 64), (32, 4, 64), (64, 4, 64), (64, 4, 128)),
        *((64, 8, 128), (128, 8, 256), (256, 8, 512)),
    )
]
_REDUCED: dict[str, object] = {
    "task": "3S3A",
    "lr": [1e-3, 5e-3],
    "epochs": 6,
    "validation_samples": 500,
    "gap": 0.01,
}
_SIZES = ("model.width", "model.layers", "model.heads", "model.mlp_width")
_METRICS = ("parameters", "validation accuracy", "accuracy*", "ceiling*")


def measure(settings: InContextSettings, run: Run) -> None:
    trained = run.trained(settings.training(run.seed))
    record_tests(run, trained.model, trained.task)
    record_training(run, trained, paper_parameters(settings))


study = Study(
    name="icl-sweep",
    summary="Accuracy against size over the paper's whole grids (Tables 2, 3, 5 and 6).",
    settings=InContextSettings,
    needs=needs_training,
    measure=measure,
    quick=Preset(
        _RECURRENT | _REDUCED | {"model.width": [32, 64], "model.layers": 1},
        *(_TRANSFORMERS[row] | _REDUCED for row in (0, 2)),
    ),
    paper=Preset(
        _RECURRENT | _GRID | AUTO,
        *(size | _GRID | AUTO | {"curriculum": "3S3A"} for size in _TRANSFORMERS),
    ),
    views=[
        Table(
            title="Smallest effective model",
            metrics=_METRICS,
            at_least={"validation accuracy": 0.98},
            best="parameters",
            lowest=True,
            over=(*_GRID, *_SIZES),
            note="Of each family, the fewest parameters that reach 98% on validation. The paper "
            "finds 51,717 for the transformer, 530,944 for the LSTM and none for the RNN.",
        ),
        Table(
            title="Best settings of each architecture",
            metrics=_METRICS,
            best="validation accuracy",
            over=tuple(_GRID),
            note="Chosen on validation. A model's name gives its family here. But for 51,717, the "
            f"paper's transformers have an older vocabulary's 21 tokens and 8 classes. {SCORING}",
        ),
        Plot(
            title="Accuracy against parameters",
            x="parameters",
            y=("accuracy*", "ceiling*"),
            by="model",
            log_x=True,
            note="A point for each combination of settings.",
        ),
    ],
)
