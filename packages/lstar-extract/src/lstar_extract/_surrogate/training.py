"""Lines 8 to 10 of Algorithm 1: each epoch is a pass on L_D, then a pass on L_Rep.

L_D is the cross-entropy between the model's label and the frozen head on the surrogate's final
state. L_Rep is alpha times the L1 distance between that state and the model's representation.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from .._adapters.encoding import TableEncoding
from .._errors import ExtractionError
from .._protocols import Floats, Head, Word
from .distilled import classes_of, final_states
from .network import SurrogateNetwork
from .settings import Distillation

Loss = Callable[[Tensor, Tensor], Tensor]
"""From the final states [B, R] of the training words at some places [B] to their mean loss."""

# Words are sorted by length within this many batches: little padding, and still some mixing.
_BATCHES_SORTED_TOGETHER = 8


class Training:
    """One seeded run on the CPU, where a network this small is fastest."""

    def __init__(
        self,
        alphabet: Sequence[str],
        words: Sequence[Word],
        representations: Floats,
        head: Head,
        settings: Distillation,
        seed: int,
    ) -> None:
        if not len(words) or not np.isfinite(representations).all():
            raise ExtractionError(
                "The surrogate needs training words with finite representations. Give more "
                "words or a larger budget, and check the model's weights."
            )
        self._settings, self._head = settings, head
        self._rng = np.random.default_rng(seed)
        self._rows = TableEncoding(alphabet)(words)
        self._lengths = torch.tensor([len(row) for row in self._rows])
        self._tokens = torch.zeros(len(words), int(self._lengths.max()), dtype=torch.int64)
        filled = torch.arange(self._tokens.shape[1]) < self._lengths[:, None]
        self._tokens[filled] = torch.tensor([i for row in self._rows for i in row]).long()
        self._targets = torch.tensor(representations, dtype=torch.float32)
        self._classes = torch.tensor(classes_of(head, representations))
        self._network = SurrogateNetwork(
            settings.cell,
            len(alphabet),
            (head.weight, head.bias),
            width=settings.width,
            bounded=bool((self._targets[self._lengths > 0].abs() <= 1).all()),
            generator=torch.Generator().manual_seed(int(self._rng.integers(2**63))),
        )
        self._parameters = list(self._network.parameters())
        self._optimizer = torch.optim.AdamW(self._parameters, settings.learning_rate, fused=True)

    def run(self, keep_going: Callable[[], bool]) -> SurrogateNetwork:
        """Train, and return the last of the epochs that agree best with the model's labels."""
        losses = [self._disagreement, self._distance][: 1 + self._settings.align]
        best, best_rate, perfect = self._network, -1.0, 0
        for _ in range(self._settings.epochs):
            finished = all(self._pass(loss, keep_going) for loss in losses)
            if not finished and best_rate < 0:
                break
            rate = self._agreement() if finished else -1.0
            if rate >= best_rate:
                best, best_rate = deepcopy(self._network), rate
            perfect = perfect + 1 if rate == 1 else 0
            if not finished or perfect == self._settings.settle:
                break
        return best

    def _disagreement(self, states: Tensor, places: Tensor) -> Tensor:
        return torch.nn.functional.cross_entropy(self._network.head(states), self._classes[places])

    def _distance(self, states: Tensor, places: Tensor) -> Tensor:
        total = torch.nn.functional.l1_loss(states, self._targets[places], reduction="sum")
        return total * (self._settings.alpha / len(places))

    def _pass(self, loss: Loss, keep_going: Callable[[], bool]) -> bool:
        for places in self._batches():
            if not keep_going():
                return False
            lengths = self._lengths[places]
            self._optimizer.zero_grad()
            with torch.enable_grad():
                states = self._network(self._tokens[places, : int(lengths.max())], lengths)
                torch.autograd.backward(loss(states, places))
            self._optimizer.step()
        return True

    def _batches(self) -> Iterator[Tensor]:
        size, lengths = self._settings.batch_size, self._lengths.numpy()
        order = self._rng.permutation(len(lengths))
        pools = np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)
        batches = torch.from_numpy(order[np.lexsort((lengths[order], pools))]).split(size)
        return (batches[i] for i in self._rng.permutation(len(batches)))

    def _agreement(self) -> float:
        found = classes_of(self._head, final_states(self._network, self._rows))
        return float(np.mean(self._classes.numpy() == found))
