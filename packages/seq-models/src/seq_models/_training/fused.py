"""The GPU's step: all runs in one forward pass, in static shapes and with no host sync."""

import warnings
from collections.abc import Callable, Generator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from seq_models._base.data import Samples
from seq_models._base.losses import is_scored, score
from seq_models._base.stopwatch import Stopwatch
from seq_models._inference.stacked import Table, own_mixers, scores
from seq_models._ops import graphs, streams
from seq_models._ops.backend import note_backend, record_backends
from seq_models._training.group import Group
from seq_models._training.state import RunState

Step = Callable[[int], None]


class FusedGroup(Group):
    """It runs on any device; `replay` matters on CUDA only."""

    fused = True
    # An eager step and a capture of each width, and perhaps the timing of backends at a new size.
    regroup_steps = 100

    def __init__(
        self,
        states: Sequence[RunState],
        device: torch.device,
        precision: str,
        *,
        replay: bool = True,
    ) -> None:
        super().__init__(states, device, precision)
        (self.stack,) = self.stacks
        self._table = Table(self.data, device)
        self._validation = Table([lesson.validation for lesson in self.lessons], device)
        self._cursor = torch.zeros(1, dtype=torch.int64, device=device)
        self._plan = self._cursor.new_zeros(2, len(self.log), len(states), self.batch_size)
        self._replay = GraphReplay(device, enabled=replay)

    def load(self, data: list[Samples]) -> bool:
        return self._table.load(data) and super().load(data)

    def validate(self, rows: Sequence[int]) -> list[tuple[float, float]]:
        with self.autocast():
            found = scores(self.stack, self._validation)
        return [found[row] for row in rows]

    def close(self) -> None:
        self._replay.close()

    def steps(self, plan: NDArray[np.int64]) -> Generator[None, None, None]:
        rows, bucket, longest = self._table.rows(plan[0]), self.stack.bucket, self._table.longest
        if own_mixers(self.stack.model):  # it sees the padding, which its mates must not change
            bucket = longest = int(self._table.needed.max())
        needed = self._table.needed[rows].max(axis=(1, 2))
        self._plan[:, : len(rows)].copy_(torch.from_numpy(np.stack([rows, plan[1]])))
        self._cursor.zero_()
        for width in np.minimum(-(-needed // bucket) * bucket, longest).tolist():
            if getattr(self.stack.model, "_capturable", True):
                self._replay(self.step, width)
            else:
                note_backend("step", "eager")
                self.step(width)
            yield

    def step(self, width: int) -> None:
        """Take the step at the cursor on the first `width` tokens. All changes are in place."""
        rows, keys = self._plan.index_select(1, self._cursor)[:, 0]
        tokens, positions, targets = self._table.batch(rows, width)
        with self.autocast():
            logits = self.stack.logits(tokens, positions, keys)
        losses, hits = (x.sum(dim=1) for x in score(logits.flatten(1, 2), targets.flatten(1, 2)))
        loss = (losses / is_scored(targets).sum(dim=(1, 2)).clamp(min=1)).sum()
        gradients = torch.autograd.grad(loss, self.stack.parameters, materialize_grads=True)
        self.descend(torch.cat([gradient.reshape(len(rows), -1) for gradient in gradients], dim=1))
        self.log.index_copy_(0, self._cursor, torch.stack([losses.detach(), hits], dim=1)[None])
        self._cursor.add_(1)


class GraphReplay:
    """`replay(step, width)` has exactly the effect of one `step(width)`.

    The first step of a width runs eagerly, which compiles, checks and chooses its kernels; it is a
    real step, so there is nothing to undo. The second is captured. The step must not wait for the
    device, and may change tensors that outlive it only in place. On the CPU it is simply called.

    Pass the same step every time. It is not kept: a cycle through its owner would hold the graphs'
    memory until the next garbage collection.
    """

    def __init__(self, device: torch.device, *, enabled: bool = True) -> None:
        self._device = device
        self._eager = not enabled or device.type != "cuda"
        self._backends: dict[int, dict[str, str]] = {}  # of each rehearsed width
        self._graphs: dict[int, torch.cuda.CUDAGraph] = {}

    def __call__(self, step: Step, width: int) -> None:
        if self._eager:
            step(width)
            return
        with torch.cuda.device(self._device):
            if width not in self._backends:
                self._rehearse(step, width)
            elif width in self._graphs or self._capture(step, width):
                self._graphs[width].replay()
                for operator, name in self._backends[width].items():
                    note_backend(operator, name)
                note_backend("step", "cuda-graph")
            else:
                note_backend("step", "eager")
                step(width)

    def close(self) -> None:
        """Free the graphs now, and not whenever the last reference to their owner goes."""
        self._graphs.clear()

    def _rehearse(self, step: Step, width: int) -> None:
        self._make_room(width)
        with Stopwatch.phase("compiling"), graphs.rehearsal(), record_backends() as used:
            step(width)
        self._backends[width] = used

    def _make_room(self, width: int) -> None:
        streams.wait(self._device)
        # Narrower steps fit in the blocks of a wider one, but not the other way round. Starting
        # afresh from the widest keeps the shared pool near the size of one step.
        if width > max(self._graphs, default=width):
            self._graphs.clear()

    def _capture(self, step: Step, width: int) -> bool:
        self._make_room(width)
        beside = next(iter(self._graphs.values()), None)
        try:
            with Stopwatch.phase("compiling"):
                self._graphs[width] = graphs.capture(lambda: step(width), beside)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            self._eager = True
            self.close()
            warnings.warn(
                f"The training step could not be captured as a CUDA graph ({error}). "
                "It runs eagerly from here on, which is slower.",
                RuntimeWarning,
                stacklevel=2,
            )
        return not self._eager
