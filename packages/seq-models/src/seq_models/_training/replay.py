"""A training step replayed as a CUDA graph, one graph for each bucket of lengths."""

import warnings
from collections.abc import Callable

import torch

from seq_models._base.stopwatch import Stopwatch
from seq_models._ops import graphs, streams
from seq_models._ops.backend import note_backend, record_backends

Step = Callable[[int], None]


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
