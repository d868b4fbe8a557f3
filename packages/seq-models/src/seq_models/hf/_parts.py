"""The parts with which the trainer fits a classifier: its weights, sampler, objective and step."""

import math
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from seq_models._base.data import Samples
from seq_models._models.encoder import Encoder
from seq_models._models.encoder_layouts import LAYOUTS
from seq_models._ops.adamw.dispatch import adamw
from seq_models._training.group import Group
from seq_models._training.lesson import Lesson
from seq_models._training.objective import Objective
from seq_models._training.state import RunState
from seq_models.hf._classifier import Classifier
from seq_models.hf._examples import Examples, by_length

# Words are sorted by length within pools of this many batches. That removes most padding, yet a
# batch still mixes neighbouring lengths.
_POOL = 4


class Packed(nn.Module):
    """A copy of a classifier's weights as one vector, with the matrices first."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        named = sorted(classifier.model.named_parameters(), key=lambda it: (-it[1].ndim, it[0]))
        self._layout, self.config = LAYOUTS[classifier.architecture], classifier.config
        self._shapes = {name: weight.shape for name, weight in named}
        self.in_matrices = sum(weight.numel() for _, weight in named if weight.ndim > 1)
        self.vector = nn.Parameter(torch.cat([weight.detach().flatten() for _, weight in named]))

    def unpack(self, vector: Tensor) -> dict[str, Tensor]:
        """Views of a packed vector, under the classifier's own names."""
        parts = vector.detach().split_with_sizes([shape.numel() for shape in self._shapes.values()])
        return {
            n: part.view(shape)
            for (n, shape), part in zip(self._shapes.items(), parts, strict=True)
        }

    def function(self, weights: Mapping[str, Tensor]) -> Encoder:
        config = self.config
        return Encoder(self._layout, config.layers, config.heads, config.dropout, weights)


class ByWeight:
    """Each word comes as often as it weighs, in batches of like length.

    Repeating a heavy word has the expected gradient of scaling its loss, with less variance, and
    clipping cannot undo it.
    """

    def __init__(self, examples: Examples, words: int, batch_size: int) -> None:
        self._data, self._weights = examples.samples("train"), examples.weights.numpy()
        self.words, self.batch_size = words, min(batch_size, words)
        self.steps_per_epoch = math.ceil(words / batch_size)

    def data(self, epoch: int) -> Samples:
        return self._data

    def draw(self, seed: int, epoch: int) -> NDArray[np.int64]:
        rng = np.random.default_rng([seed, epoch])
        keys = np.random.default_rng(rng.integers(2**63))
        order = self._resample(rng)
        pools = np.arange(self.words) // (_POOL * self.batch_size)
        rows = np.full((self.steps_per_epoch, self.batch_size), -1)
        rows.flat[: self.words] = order[np.lexsort((self._data.needed[order], pools))]
        return np.stack([rows[rng.permutation(len(rows))], keys.integers(2**63, size=rows.shape)])

    def _resample(self, rng: np.random.Generator) -> NDArray[np.intp]:
        """Systematic resampling: row i comes words * weights[i] times, rounded up or down."""
        order = rng.permutation(np.flatnonzero(self._weights))
        marks = (np.arange(self.words) + rng.random()) / self.words
        bounds = self._weights[order].cumsum()[:-1]
        return rng.permutation(order[np.searchsorted(bounds, marks, "right")])


@dataclass(frozen=True)
class WeightedObjective(Objective):
    """Each validation word counts by its weight."""

    examples: Examples

    @torch.no_grad()
    def validate(self, model: nn.Module) -> tuple[float, float]:
        packed, data = cast(Packed, model), self.examples
        forward = packed.function(packed.unpack(packed.vector))
        logits = torch.empty(len(data.labels), packed.config.num_labels).double()
        for rows, tokens in by_length(data.tokens):
            logits[rows] = forward(tokens.to(packed.vector.device)).cpu().double()
        losses = functional.cross_entropy(logits, data.labels, reduction="none")
        # One minus the errors, so that no error gives exactly 1 however the weights round.
        errors = data.weights[logits.argmax(1) != data.labels].sum()
        return float(losses @ data.weights), 1 - float(errors)


class ClassifierGroup(Group):
    """One classifier. Its weight decay spares biases and layer norms."""

    def __init__(self, states: Sequence[RunState], lesson: Lesson) -> None:
        packed = cast(Packed, states[0].model)
        self.dtype = torch.promote_types(packed.vector.dtype, torch.float32)
        super().__init__(states, lesson, "float32")
        vector = self.optimizer.parameters[0]
        self._matrices = vector[: packed.in_matrices]
        self.settings.weight_decay.zero_()
        # Leaves that share the vector's memory, so an update needs no copy back.
        weights = {name: view.requires_grad_() for name, view in packed.unpack(vector).items()}
        self._dropout = torch.Generator(self.device)
        self._forward = replace(packed.function(weights), generator=self._dropout)

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        weights, decay = list(self._forward.weights.values()), self.states[0].run.weight_decay
        for log, rows, keys in zip(self.log, *plan[:, :, 0], strict=False):
            tokens, _, targets = self.data.batch(rows[rows >= 0], self.device)
            self._dropout.manual_seed(int(keys[0]))
            logits = self._forward(tokens)
            with torch.no_grad():
                log.copy_(self.lesson.objective.sums(logits[None, :, None], targets[None]))
            # The same loss, as one node of the graph: a step this small is mostly overhead.
            parts = torch.autograd.grad(functional.cross_entropy(logits, targets[:, 0]), weights)
            self._matrices.mul_(1 - decay * self.settings.learning_rate)
            adamw(self.optimizer, torch.cat([p.reshape(-1) for p in parts])[None], self.settings)
            yield
