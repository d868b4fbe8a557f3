"""The settings of the surrogate's training."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from ..._base.errors import ExtractionError, require_count


@dataclass(frozen=True, kw_only=True)
class Distillation:
    """How the surrogate is trained.

    Attributes:
        cell: The recurrent layer: "rnn", "lstm" or "gru".
        align: Whether each epoch's cross-entropy pass is followed by a pass that pulls the
            surrogate's final state towards the model's representation, in L1 distance.
        alpha: The weight of that distance.
        width: The hidden units. By default as many as the representation has, or 64 where it
            has more than 128.
        epochs: The most epochs.
        settle: Stop once the surrogate has given every training word the model's label for this
            many epochs in a row. None trains for all `epochs`.
        batch_size: The words in an update. The paper uses 1.
        learning_rate: AdamW's rate. The paper uses 0.001.
        clip: The largest norm of either loss's gradient. The paper names none, which is None.
    """

    cell: Literal["rnn", "lstm", "gru"] = "rnn"
    align: bool = True
    alpha: float = 1.0
    width: int | None = None
    epochs: int = 200
    settle: int | None = 5
    batch_size: int = 32
    learning_rate: float = 3e-3
    clip: float | None = 1.0

    def __post_init__(self) -> None:
        if self.cell not in ("rnn", "lstm", "gru"):
            raise ExtractionError(f"cell must be 'rnn', 'lstm' or 'gru', not {self.cell!r}.")
        if not isinstance(self.align, bool):
            raise ExtractionError(f"align must be True or False, not {self.align!r}.")
        for name in ["alpha", "learning_rate"] + ["clip"] * (self.clip is not None):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 < float(value) < math.inf:
                hint = " To train without alignment, set align=False." * (name == "alpha")
                raise ExtractionError(f"{name} must be a positive number, not {value!r}.{hint}")
        require_count("epochs", self.epochs, 1)
        require_count("batch_size", self.batch_size, 1)
        for name in ("width", "settle"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), 1)
