"""The colour and the dashes of each line. A model has the same colour in every figure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from typing import Any

from dfa_experiments._report.results import Results, Variant

PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000"),
    *("#999933", "#882255"),
)
"""Okabe and Ito's colours for colour-blind readers, less the yellow, and then two of Paul Tol's."""

_ALIKE = ({"#0072B2", "#56B4E9"}, {"#E69F00", "#D55E00"}, {"#CC79A7", "#882255"})

DASHES: tuple[Any, ...] = (
    "-",
    (0, (4, 2)),
    (0, (1, 1.5)),
    "-.",
    (0, (8, 2)),
    (0, (4, 1, 1, 1, 1, 1)),
)


@dataclass(frozen=True)
class Stroke:
    colour: str
    repeat: int
    """How many earlier lines of the figure have this colour."""

    @property
    def dashes(self) -> Any:
        return DASHES[self.repeat % len(DASHES)]


def strokes(
    results: Results, lines: Mapping[str, Variant], keys: Sequence[str]
) -> dict[str, Stroke]:
    """`lines` has one variant of each line, by its label. The `keys` tell the lines apart."""
    if "model" in keys or (len(lines) == 1 and "model" not in results.keys):
        models = _of_models(results)
        colours = [models[variant.shown("model")] for variant in lines.values()]
    else:
        # By the place among all the report's runs, so that a figure which lacks one agrees too.
        order = list(dict.fromkeys(variant.label(keys) for variant in results.variants))
        places = [order.index(v.label(keys)) for v in lines.values()] if keys else range(len(lines))
        colours = [PALETTE[place % len(PALETTE)] for place in places]
    seen, found = Counter[str](), {}
    for label, colour in zip(lines, colours, strict=True):
        found[label] = Stroke(colour, seen[colour])
        seen[colour] += 1
    return found


def _of_models(results: Results) -> dict[str, str]:
    """A model that the study names keeps its place in that list, whichever others were run."""
    named = dict(zip(results.config.names.values(), PALETTE, strict=False))
    models = dict.fromkeys(variant.shown("model") for variant in results.variants)
    taken = {named[model] for model in models if model in named}
    near = {colour for pair in _ALIKE if taken & pair for colour in pair}
    untaken = sorted((colour for colour in PALETTE if colour not in taken), key=near.__contains__)
    free = chain(untaken, cycle(PALETTE))
    return {model: named.get(model) or next(free) for model in models}
