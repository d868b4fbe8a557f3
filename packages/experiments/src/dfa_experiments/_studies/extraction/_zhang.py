"""Figures of "Automata Extraction from Transformers" (Zhang, Wei and Sun 2024)."""

from typing import Literal, NamedTuple, Protocol

SOURCE = "The method comes from “Automata Extraction from Transformers” (Zhang, Wei and Sun, 2024)."


class _SetUp(Protocol):
    language: str
    architecture: Literal["bert", "albert", "distilbert"]
    cell: Literal["rnn", "lstm", "gru"]
    align: bool


class Published(NamedTuple):
    """None where the paper has no figure for the set-up."""

    accuracy: float | None = None
    surrogate: float | None = None
    fidelity: float | None = None
    diff1: float | None = None
    diff2: float | None = None


_TABLE_1 = {  # C(L,T), C(T,D), C(T,A)
    **dict.fromkeys(("(aa)*", "(abab)*", "mod-2", "mod-4"), (1.0, 1.0, 1.0)),
    **dict.fromkeys(("tomita-1", "tomita-2", "tomita-4", "tomita-7"), (1.0, 1.0, 1.0)),
    "parity": (0.5013, 0.4994, 0.9963),
    "d2": (0.9824, 0.9899, 0.9899),
    "d4": (0.9557, 0.9557, 0.9536),
    "tomita-3": (0.9217, 0.8995, 0.9731),
    "tomita-5": (0.5313, 0.7791, 0.7569),
    "tomita-6": (0.5017, 0.5291, 0.7603),
    "mod-3": (0.4783, 0.6534, 0.6911),
    "mod-5": (0.5144, 0.7033, 0.7217),
}
_TABLE_2_COLUMNS = [("bert", "lstm"), ("bert", "gru"), ("albert", "rnn"), ("distilbert", "rnn")]
TABLE_2 = {
    "tomita-1": (1.0, 1.0, 1.0, 1.0),
    "tomita-3": (0.9305, 0.9517, 0.8887, 0.8731),
    "tomita-5": (0.7539, 0.6813, 0.7291, 0.6569),
    "tomita-7": (1.0, 1.0, 1.0, 1.0),
}
_TABLE_3 = {True: (1.586, 0.637), False: (41.825, 9.069)}  # Tomita 3, by alignment
TABLE_4 = {"tomita-3": 0.9260, "tomita-6": 0.5104, "d2": 0.9377, "d4": 0.8965}  # unaligned


def published(settings: _SetUp) -> Published:
    language, pair = settings.language, (settings.architecture, settings.cell)
    row = _TABLE_1.get(language, (None, None, None))
    if pair == ("bert", "rnn"):
        diffs = _TABLE_3[settings.align] if language == "tomita-3" else (None, None)
        rates = row if settings.align else (row[0], None, TABLE_4.get(language))
        return Published(*rates, *diffs)
    accuracy = row[0] if settings.architecture == "bert" else None
    if settings.align and pair in _TABLE_2_COLUMNS and language in TABLE_2:
        return Published(accuracy, fidelity=TABLE_2[language][_TABLE_2_COLUMNS.index(pair)])
    return Published(accuracy)
