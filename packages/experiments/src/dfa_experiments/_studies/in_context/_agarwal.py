"""Set-ups and figures of "In-Context Learning and Finite Automata" (Agarwal et al. 2025)."""

from typing import Any

from dfa_experiments._work.in_context import InContextSettings

SOURCE = (
    "The task comes from “In-Context Learning and Finite Automata” (Agarwal, "
    "Davis, Lee and O'Bannon, 2025)."
)

# The trainings that several studies share, so that each is done once.
# Batches of 16 are in the paper's grid; on validation they left the plateaus sooner than its 24.
# With the paper's init a seed can stall in either stage: icl-curriculum compares the two.
TRANSFORMER: dict[str, object] = {
    "model": "transformer-52k",
    "model.init": "shared",
    "curriculum": "3S3A",
    "batch_size": 16,
    "epochs": 20,
    "gap": 0.001,
}
CONV_ATTENTION: dict[str, object] = {"model": "conv-attention", "epochs": 5}
SMALL_LSTM: dict[str, object] = {"model": "lstm-68k", "epochs": 20}
LARGE_LSTM: dict[str, object] = {"model": "lstm-531k", "epochs": 30}
RNN: dict[str, object] = {"model": "rnn-68k", "epochs": 10}
RECIPES = {
    str(recipe["model"]): recipe
    for recipe in (TRANSFORMER, CONV_ATTENTION, SMALL_LSTM, LARGE_LSTM, RNN)
}

INIT = (
    "The paper's figures are for its own initialisation of the embeddings, which "
    "model.init=shared replaces. The architecture is the same."
)

QUERY_LENGTHS = [100, 200, 300, 400, 500, 600]

_ACCURACY = {  # Tables 4 and 7
    "transformer-52k": (0.9992, 0.9936, 0.9751, 0.9430, 0.9053, 0.8634),
    "lstm-68k": (0.8423, 0.8464, 0.8465, 0.8463, 0.8458, 0.8447),
    "lstm-531k": (0.9839, 0.9889, 0.9891, 0.9891, 0.9887, 0.9883),
}
SOLVER = dict(zip(QUERY_LENGTHS, (0.9961, 0.9960, 0.9951, 0.9954, 0.9956, 0.9963), strict=True))
_WHOLE_SEQUENCES = {"transformer-52k": 0.9405, "lstm-68k": 0.0, "lstm-531k": 0.0}
_LSTM_PARAMETERS = {  # Table 2, by width and layers
    (32, 1): 9024,
    (32, 2): 17472,
    (64, 1): 34432,
    (64, 2): 67712,
    (128, 1): 134400,
    (128, 2): 266496,
    (256, 1): 530944,
    (256, 2): 1057280,
}
_TRANSFORMER_PARAMETERS = {  # Table 5, by width and the MLP's width
    (32, 64): 18088,
    (64, 64): 51717,
    (64, 128): 68936,
    (128, 256): 268936,
    (256, 512): 1062152,
}
_AS_PUBLISHED = {"layers": 2, "position": "rope"}


def paper_accuracy(settings: InContextSettings, query_length: int = 100) -> float | None:
    if not _is_published(settings) or query_length not in QUERY_LENGTHS:
        return None
    return _ACCURACY[settings.model][QUERY_LENGTHS.index(query_length)]


def paper_whole_sequences(settings: InContextSettings, query_length: int) -> float | None:
    published = _is_published(settings) and query_length == 100
    return _WHOLE_SEQUENCES[settings.model] if published else None


def paper_parameters(settings: InContextSettings) -> int | None:
    options: dict[str, Any] = settings.model_options
    if settings.model == "lstm-68k":
        return _LSTM_PARAMETERS.get((options.get("width", 64), options.get("layers", 2)))
    if settings.model == "transformer-52k" and options.get("layers", 2) == 2:
        return _TRANSFORMER_PARAMETERS.get((options.get("width", 64), options.get("mlp_width", 64)))
    return None


def _is_published(settings: InContextSettings) -> bool:
    """Whether the paper has a figure for this architecture, task and curriculum."""
    transformer = settings.model == "transformer-52k"
    changed = [
        name
        for name, value in settings.model_options.items()
        if name not in ("dropout", "init")
        and not (transformer and _AS_PUBLISHED.get(name) == value)
    ]
    return (
        settings.model in _ACCURACY
        and not changed
        and not (settings.task_options or settings.curriculum_options)
        and (settings.task, settings.absorbing) == ("5S5A", False)
        and settings.curriculum == (("3S3A",) if transformer else ())
    )
