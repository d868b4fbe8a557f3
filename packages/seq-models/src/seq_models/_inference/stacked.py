"""Several runs in one pass: their weights as rows of one buffer, and their data in one table."""

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from typing import Any, TypeGuard, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from seq_models._base.data import Samples
from seq_models._base.losses import score
from seq_models._base.seeding import seeded
from seq_models._models.base import Pass, RunModel
from seq_models._models.modules import evaluating, logits_at
from seq_models._models.presets import is_built_in
from seq_models._ops import streams
from seq_models._ops.threads import workers

# The activations of one pass. On a GPU they hide the host's launches and leave room for other
# streams, and on a CPU they stay near its cache.
_SHARE_OF_MEMORY = 1 / 16
_MOST_FLOATS, _CPU_FLOATS = 1 << 31, 1 << 24
# The logits, and what scoring makes of them.
_COPIES_OF_LOGITS = 6
# Of all runs in one pass. PyTorch's attention lays them along an axis of a grid that ends here.
MOST_ROWS = 65_535


class Stack:
    """Built-in models of one shape, computing from the rows of `flat` [R, P] as it changes.

    The trainer knows a kind of model by these methods alone. `fused` asks for a pass with static
    shapes and no host sync.
    """

    bucket = 64  # a fused step's width is rounded up to this, because each is a graph of its own
    whole_batches = False  # whether the step that takes runs one by one must not cut a batch

    def __init__(self, models: Sequence[Any], flat: Tensor, *, fused: bool = True) -> None:
        self.model: Any = models[0]._viewing(flat, models).train()
        self.parameters: list[Tensor] = list(self.model.parameters())  # in the order of a row
        self.buffers: list[Tensor] = list(self.model.buffers())  # each [R, ...]

    def logits(self, tokens: Tensor, positions: Tensor, keys: Tensor | None = None) -> Tensor:
        """[R, B, T] and [R, B, Q] -> [R, B, Q, classes]. With dropout keys [R, B], it trains."""
        this = Pass() if keys is None else Pass.training(self.model, keys)
        return cast(Tensor, self.model._logits(tokens, positions.clamp(min=0), this))

    @staticmethod
    def shape(model: Any) -> Hashable:
        """What the models of one stack have in common."""
        buffers = tuple(buffer.shape for buffer in model.buffers())
        return model.config, tuple(p.shape for p in model.parameters()), buffers

    @staticmethod
    def floats(model: Any, length: int, *, training: bool, queries: int = 0) -> int:
        """Roughly, and from above, what one row keeps alive, with `queries` logits."""
        scoring = _COPIES_OF_LOGITS * queries * model.config.num_classes
        return int(length * model._floats_per_token(length, training=training) + scoring)

    @staticmethod
    def width(model: Any) -> int:
        return int(model.config.width)

    @staticmethod
    def pack(models: Sequence[Any], rows: Sequence[Tensor]) -> Tensor:
        """A flat row for each model -> [R, P], in the dtype of the optimizer."""
        return torch.stack(list(rows)).float()

    def own_part(self, run: int, row: Tensor) -> Tensor:
        """The inverse of `pack`, for one row."""
        return row

    @staticmethod
    def decayed(models: Sequence[Any]) -> list[slice] | None:
        """A row without what a module's `no_weight_decay()` names. None means all of it."""
        spared = {
            id(parameter)
            for module in models[0].modules()
            for name, parameter in module.named_parameters()
            if name in getattr(module, "no_weight_decay", tuple)()
        }
        parts, start, end = [], 0, 0
        for parameter in trained_parameters(models[0]):
            if id(parameter) in spared:
                parts.append(slice(start, end))
                start = end + parameter.numel()
            end += parameter.numel()
        return [p for p in (*parts, slice(start, end)) if p.start < p.stop] if parts else None


class Alone(Stack):
    """Any module as a stack of one, through its own forward. It needs `flat` only to train."""

    whole_batches = True

    def __init__(
        self, models: Sequence[Any], flat: Tensor | None = None, *, fused: bool = False
    ) -> None:
        self.model, self._flat = models[0], flat
        self.parameters, self.buffers = list(trained_parameters(self.model)), []

    def logits(self, tokens: Tensor, positions: Tensor, keys: Tensor | None = None) -> Tensor:
        if self._flat is not None:
            unflatten(self._flat[0], self.parameters)
        return logits_at(self.model, tokens[0], positions[0])[None]

    @staticmethod
    def shape(model: Any) -> Hashable:
        return id(model)

    @staticmethod
    def floats(model: Any, length: int, *, training: bool, queries: int = 0) -> int:
        if is_built_in(model):
            return Stack.floats(model, length, training=training, queries=queries)
        return length * (1024 + length)  # a wide stream, and explicit attention with a few heads


def own_mixers(model: nn.Module) -> tuple[str, ...]:
    """The names of the users' mixers in a built-in model."""
    return getattr(model, "_own_mixers", ())


def is_all_ours(model: nn.Module) -> TypeGuard[RunModel]:
    """Whether it is built in and has no user's mixer, so that it draws nothing and has a cache."""
    return is_built_in(model) and not own_mixers(model)


def trained_parameters(model: nn.Module) -> list[nn.Parameter]:
    """The parameters that the optimizer moves, in the order of a flat row."""
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """One flat row [P]."""
    return torch.cat([tensor.reshape(-1) for tensor in tensors]).detach()


@torch.no_grad()
def unflatten(row: Tensor, parameters: Sequence[Tensor]) -> None:
    """Copy a flat row [P] into the parameters."""
    parts = torch.split(row, [parameter.numel() for parameter in parameters])
    for parameter, part in zip(parameters, parts, strict=True):
        parameter.copy_(part.view(parameter.shape))


class Table:
    """Each run's data on the device, then a blank row without a target: the -1 that pads a batch.

    Data that runs share is held once.
    """

    def __init__(self, of_runs: Sequence[Samples], device: torch.device) -> None:
        self.device = device
        self.longest, self.queries, self._classes = _extent(of_runs)
        self._arrays = [part.to(device) for part in self._filled(of_runs)]

    def load(self, of_runs: Sequence[Samples]) -> bool:
        """Put other data into the tensors that graphs read, if it is of their size or narrower."""
        longest, queries, classes = _extent(of_runs)
        rows = sum(map(len, _distinct(of_runs))) + 1
        narrow = longest <= self.longest and queries <= self.queries
        if fits := narrow and classes == self._classes and rows == len(self.needed):
            for old, new in zip(self._arrays, self._filled(of_runs), strict=True):
                old.copy_(new)
        return fits

    def rows(self, own: NDArray[np.int64]) -> NDArray[np.int64]:
        """The table's numbers for the runs' own rows [..., R, B]. -1 stays."""
        return np.where(own < 0, -1, own + self._starts[:, None])

    def batch(self, rows: Tensor, width: int) -> tuple[Tensor, Tensor, Tensor]:
        """Rows [R, B] -> tokens [R, B, width], positions [R, B, Q] and targets [R, B, Q, ...]."""
        tokens, positions, targets = self._arrays
        right = targets[rows] if self._classes else targets[rows].long()
        return tokens[:, :width][rows].long(), positions[rows].long(), right

    def _filled(self, of_runs: Sequence[Samples]) -> list[Tensor]:
        distinct = _distinct(of_runs)
        starts = dict(zip(map(id, distinct), np.cumsum([0, *map(len, distinct)]), strict=False))
        self.data, self._starts = of_runs, np.array([starts[id(data)] for data in of_runs])
        self.needed = np.concatenate([*(data.needed for data in distinct), [1]])

        def joined(field: str, blank: int, *shape: int) -> Tensor:
            whole = np.full(
                (len(self.needed), *shape), blank, np.float32 if shape[1:] else np.int32
            )
            for data in distinct:
                part = getattr(data, field)[:, : shape[0]]
                whole[starts[id(data)] :][: len(data), : part.shape[1]] = part
            return torch.from_numpy(whole)

        targets = ("distributions", 0) if self._classes else ("targets", -1)
        return [
            joined("tokens", 0, self.longest),
            joined("positions", -1, self.queries),
            joined(*targets, self.queries, *self._classes),
        ]


def _distinct(of_runs: Sequence[Samples]) -> list[Samples]:
    return list({id(data): data for data in of_runs}.values())


def _extent(of_runs: Sequence[Samples]) -> tuple[int, int, tuple[int, ...]]:
    """The most tokens and positions of a row, and the shape of a target, which all runs share."""
    given = of_runs[0].distributions
    return (
        max(int(data.needed.max()) for data in of_runs),
        max(data.positions.shape[1] for data in of_runs),
        () if given is None else given.shape[2:],
    )


def in_passes(
    stack: Stack, table: Table, keep: Callable[[Tensor, Tensor, Tensor], Sequence[Tensor]]
) -> list[list[NDArray[Any]]]:
    """For each run, the arrays [N, ...] that `keep` makes of logits, positions and targets.

    `keep` takes and gives tensors [R B, ...]. Batches hold rows of like length, are halved when the
    device runs out of memory, and are queued without a wait between them.
    """
    orders = [np.argsort(-data.needed, kind="stable") for data in table.data]
    model, device, runs, count = stack.model, table.device, len(orders), max(map(len, orders))
    rows = table.rows(np.stack([np.append(o, np.full(count - len(o), -1)) for o in orders]))
    on_device, lengths = torch.from_numpy(rows).to(device), table.needed[rows].max(axis=0).tolist()
    batches, first, floats = [], 0, _floats_of_a_pass(device)
    while first < count:
        of_row = runs * stack.floats(model, lengths[first], training=False, queries=table.queries)
        batches.append(range(first, count)[: min(max(1, floats // of_row), MOST_ROWS // runs)])
        first = batches[-1].stop

    @torch.no_grad()
    def passes(some: range) -> list[list[Tensor]]:
        try:
            tokens, *wanted = table.batch(on_device[:, some.start : some.stop], lengths[some.start])
            kept = keep(*(x.flatten(0, 1) for x in (stack.logits(tokens, wanted[0]), *wanted)))
            return [[torch.unflatten(x, 0, (runs, -1)) for x in kept]]
        except torch.OutOfMemoryError:
            if len(some) == 1:
                raise
        return passes(some[: len(some) // 2]) + passes(some[len(some) // 2 :])

    ours = is_all_ours(model)
    threaded = ours and runs == 1 and device.type == "cpu"
    with (
        evaluating(model),
        nullcontext() if ours else seeded(0, device),
        workers() if threaded else nullcontext(map) as each,
    ):
        kept = [parts for of_batch in each(passes, batches) for parts in of_batch]
    streams.wait(device)
    whole = [torch.cat([x.cpu() for x in parts], 1).numpy() for parts in zip(*kept, strict=True)]
    return [[array[run, order.argsort()] for array in whole] for run, order in enumerate(orders)]


def scores(stack: Stack, table: Table) -> list[tuple[float, float]]:
    """Each run's loss and accuracy on its own data, whose rows count by their weights."""

    def keep(logits: Tensor, _: Tensor, targets: Tensor) -> list[Tensor]:
        return [part.sum(dim=1) for part in score(logits, targets)]

    found = []
    for data, (losses, hits) in zip(table.data, in_passes(stack, table, keep), strict=True):
        counts = (data.targets >= 0).sum(axis=1)
        weights = np.ones(len(data)) if data.weights is None else data.weights
        # Exact sums, so that rounding breaks no tie between two accuracies.
        total, errors = (math.fsum(each * weights) for each in (counts, counts - hits))
        total = total or math.nan
        found.append((float((losses * weights).sum()) / total, (total - errors) / total))
    return found


def _floats_of_a_pass(device: torch.device) -> int:
    if device.type != "cuda":
        return _CPU_FLOATS
    memory = torch.cuda.get_device_properties(device).total_memory
    return min(_MOST_FLOATS, int(_SHARE_OF_MEMORY * memory) // 4)
