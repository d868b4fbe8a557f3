"""Tables 2, 3, 5 and 6: every architecture over the whole grid of settings."""

from dfa_experiments._api import Answer, Introduction, Plot, Preset, Run, Study, Table
from dfa_experiments._studies._shared import measures, wording
from dfa_experiments._studies.in_context._agarwal import SOURCE, paper_parameters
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
    measures.record_tests(run, trained)
    measures.record_training(run, trained, paper_parameters(settings))


study = Study(
    name="icl-sweep",
    summary="Accuracy against size over the paper's whole grids (Tables 2, 3, 5 and 6).",
    settings=InContextSettings,
    needs=measures.needs_training,
    measure=measure,
    quick=Preset(
        _RECURRENT | _REDUCED | {"model.width": [32, 64], "model.layers": 1},
        *(_TRANSFORMERS[row] | _REDUCED for row in (0, 2)),
    ),
    paper=Preset(
        _RECURRENT | _GRID | measures.AUTO,
        *(size | _GRID | measures.AUTO | {"curriculum": "3S3A"} for size in _TRANSFORMERS),
    ),
    names=wording.MODEL_NAMES | {"lstm-68k": "LSTM"},  # of every size
    views=[
        Introduction(
            title="How small can a model be and still learn automata in context?",
            source=f"{SOURCE} This study follows its Tables 2, 3, 5 and 6.",
            note=f"{wording.IN_CONTEXT} Each architecture is trained at several sizes and with "
            "several settings of the optimiser.",
            terms=wording.SEQUENCE_TERMS,
        ),
        Answer(
            title="Which are the smallest models that reach a validation accuracy of 98%?",
            metric="parameters",
            lowest=True,
            at_least={"validation accuracy": 0.98},
            also=("accuracy",),
            over=(*_GRID, *_SIZES),
        ),
        wording.REACHES_CEILING,
        Table(
            title="Smallest effective model",
            metrics=_METRICS,
            at_least={"validation accuracy": 0.98},
            best="parameters",
            lowest=True,
            over=(*_GRID, *_SIZES),
            note="Of each family, this is the smallest with 98% on validation data. The paper "
            "finds 51,717 for the transformer, 530,944 for the LSTM and none for the RNN.",
        ),
        Table(
            title="Best settings of each architecture",
            metrics=_METRICS,
            best="validation accuracy",
            over=tuple(_GRID),
            note="The settings are chosen on validation data. The paper's counts of parameters "
            "for its transformers, other than 51,717, are for an older vocabulary of 21 "
            f"tokens and 8 classes. {measures.SCORING}",
        ),
        wording.OVERLAP,
        Plot(
            title="Accuracy against parameters",
            x="parameters",
            y=("accuracy*", "ceiling*"),
            by="model",
            log_x=True,
            note="Each point is one combination of settings.",
        ),
    ],
)
