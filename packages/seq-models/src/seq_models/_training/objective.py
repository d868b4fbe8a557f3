"""What training lowers, and how a model's progress is judged."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from seq_models._base.data import Samples
from seq_models._base.losses import score
from seq_models._inference.evaluation import evaluate_samples
from seq_models._inference.stacked import in_passes
from seq_models._models.base import RunModel


@dataclass(frozen=True)
class Objective:
    """The cross-entropy at the scored positions."""

    validation: Samples

    @property
    def kept_by(self) -> str:
        """Accuracy says little about how well a distribution is matched."""
        return "accuracy" if self.validation.distributions is None else "loss"

    def sums(self, logits: Tensor, targets: Tensor) -> Tensor:
        """[R, B, Q, classes] and [R, B, Q, ...] -> [R, 2]: the summed loss and the hits."""
        losses, hits = score(logits.flatten(1, 2), targets.flatten(1, 2))
        return torch.stack([losses.sum(dim=1), hits.sum(dim=1)], dim=1)

    def validate(self, model: nn.Module) -> tuple[float, float]:
        """The loss and the accuracy."""
        found = evaluate_samples(model, self.validation)
        return found.loss, found.accuracy

    def validate_stacked(self, model: RunModel) -> list[tuple[float, float]]:
        """The same for each run of a model with a run axis."""
        parts = in_passes(model, self.validation, lambda logits, _, right: self.sums(logits, right))
        sums = torch.stack([part for _, part in parts]).double().sum(dim=0).tolist()
        count = int((self.validation.targets >= 0).sum())
        return [(loss / count, hits / count) for loss, hits in sums]
