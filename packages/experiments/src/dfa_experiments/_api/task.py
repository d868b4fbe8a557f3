"""What a model is trained and tested on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from seq_models import SequenceData


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """What the factory of `task=FILE.py:factory` returns.

    Each data set is an object with the arrays `tokens`, `lengths`, `positions` and `targets`, as
    `seq_models.SequenceData` describes. Targets are classes [N, Q] or distributions [N, Q, C].

    Attributes:
        vocab_size: Tokens run from 0 to one below it.
        num_classes: So do the classes that a model predicts.
        train: The data to learn from, or a function from the epoch (0, 1, ...) to fresh data with
            the same number of rows each time.
        validation: The data on which the best weights are chosen.
        tests: Data sets by name. The test "long" gives the metric "accuracy (long)", and the
            empty name gives plain "accuracy".
        baselines: Functions by name, from a data set to classes [N, Q] or probabilities
            [N, Q, C]. They are scored as the models are.
        ceiling: The name of the baseline that no model can be expected to beat. Only with one do
            the settings `gap` and `stage_gap` end a training early.
        metrics: Functions by name, from a data set and the predicted probabilities [N, Q, C] to a
            number. Each is recorded for the model and for every baseline.
        data: Anything else that a study needs, such as the automata behind the samples.
    """

    vocab_size: int
    num_classes: int
    train: "SequenceData | Callable[[int], SequenceData]"
    validation: "SequenceData"
    tests: "Mapping[str, SequenceData]" = field(default_factory=dict)
    baselines: Mapping[str, Callable[[Any], ArrayLike]] = field(default_factory=dict)
    ceiling: str | None = None
    metrics: Mapping[str, Callable[[Any, NDArray[np.float32]], SupportsFloat]] = field(
        default_factory=dict
    )
    data: Any = None
