"""A user's mixer: a plain module for one run, applied to a group by vmap or else by a loop."""

import copy
import logging
import random
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten

from seq_models._base.errors import ModelError, NotFinite
from seq_models._base.seeding import derive_seed, seeded
from seq_models._models.base import Pass, Stream
from seq_models._models.block import Mixer
from seq_models._models.config import MakeMixer
from seq_models._models.layers import LayerNorm
from seq_models._models.modules import require_rows
from seq_models._ops.backend import note_backend
from seq_models._ops.dropout import Dropout
from seq_models._ops.graphs import capturing
from seq_models._ops.lookup import select_rows
from seq_models._ops.simd import is_eager
from seq_models._ops.standardize import standardize

Tensors = dict[str, Tensor]
_TORCHS_ATTRIBUTES = {*vars(nn.Module())}
_FIRST_DRAWS = random.Random(0).random(), np.random.RandomState(0).random()


class OwnMixer(Mixer):
    """Layer normalisation, then the module. Its tensors have a run axis only in a group."""

    name = "own"

    def __init__(self, make: MakeMixer, width: int, site: int, generator: torch.Generator) -> None:
        super().__init__()
        self.norm, self.site, self.width = LayerNorm(width), site, width
        with seeded(int(torch.randint(2**62, (), generator=generator, device="cpu"))):
            try:
                self.module = make(width)
            except TypeError as error:
                raise ModelError(f"The mixer {make!r} must take the width: {error}") from error
        if not isinstance(self.module, nn.Module):
            raise ModelError(f"The mixer {make!r} must make a module, not {self.module!r}.")
        self.label = type(self.module).__name__
        self.runs: tuple[nn.Module, ...] = ()  # in a group: a copy of each run's module
        self.loops, self._measured = False, (0, 0)

    def join(self, runs: Sequence["OwnMixer"]) -> None:
        """Stand for these runs' mixers. vmap sees the attributes of the first alone."""
        self.runs = tuple(copy.deepcopy(run.module) for run in runs)
        if not all(_alike(runs[0].module, other.module) for other in runs[1:]):
            self._loop("the runs differ in more than their parameters and buffers")

    def forward(self, x: Stream, positions: Tensor | None, this: Pass) -> Tensor:
        shape = (len(x.values), *[1] * (x.values.ndim - 2), -1)
        gain, shift = self.norm.weight.view(shape), self.norm.bias.view(shape)
        rows = Stream(shift.addcmul(standardize(x.values), gain), x.tokens).rows(None)
        length = rows.shape[2]
        if this.cache is not None:  # the module reads the whole past again
            rows = this.cache._append(self, "rows", rows[:, :, :, None])[:, :, :, 0].clone()
        out = self._of_group(rows, this.keys) if self.runs else self._alone(rows[0])[None]
        return select_rows(out if this.cache is None else out[:, :, -length:], positions)

    def floats_per_token(self, length: int, *, training: bool) -> int:
        """Measured on a copy, at the greatest length so far: it may grow with the length."""
        if length > self._measured[0]:
            kept: dict[int, int] = {}

            def keep(x: Tensor) -> Tensor:
                kept[x.untyped_storage().data_ptr()] = x.untyped_storage().nbytes()
                return x.detach()

            module = copy.deepcopy(self.runs[0] if self.runs else self.module)
            x = self.norm.weight.new_ones(2, length, self.width).requires_grad_()
            hooks = torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x)
            # A kernel may need a device that the planning of a training does not have.
            with seeded(0, x.device), torch.enable_grad(), hooks, suppress(Exception):
                module.train()(x)
            self._measured = length, sum(kept.values()) // (8 * length)
        return self._measured[1] + 4 * self.width

    def _alone(self, x: Tensor) -> Tensor:
        out = require_rows(f"The mixer {self.label}", self.module(x), x)
        may_wait = is_eager() and not capturing(x.device)
        if may_wait and not out.isfinite().all() and x.isfinite().all():
            raise NotFinite(
                f"The mixer {self.label} returned NaN or infinity for finite rows {list(x.shape)}. "
                "Look for a division by zero, the logarithm of 0 or an overflow in it."
            )
        return out

    def _of_group(self, rows: Tensor, keys: Tensor | None) -> Tensor:
        """With keys [R, B] it trains, and then brings the buffers up to date in place."""
        buffers = dict(self.module.named_buffers())
        alone = len(rows) == 1 and rows.is_cpu  # vmap would only add its overhead
        mapped = None if self.loops or alone else self._mapped(rows, keys)
        out, changed = mapped or self._looped(rows, keys)
        note_backend(f"mixer {self.label}", "vmap" if mapped else "alone" if alone else "loop")
        for name, buffer in buffers.items() if keys is not None else ():
            if changed[name].shape != buffer.shape:
                raise ModelError(f"The mixer {self.label} changed the shape of its buffer {name}.")
            buffer.copy_(changed[name].detach())
        return out

    def _mapped(self, rows: Tensor, keys: Tensor | None) -> tuple[Tensor, Tensors] | None:
        mapped = vmap(self._call, (None, 0, 0, None if keys is None else 0))
        try:
            with seeded(0), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "There is a performance drop")
                out, changed = mapped(self.module, self._tensors(), rows, keys)
                if (random.random(), np.random.random()) != _FIRST_DRAWS:  # noqa: NPY002
                    raise RuntimeError("it draws from Python's or numpy's generator")
        except Exception as error:  # if the fault is the module's own, the loop raises it again
            if isinstance(error, torch.OutOfMemoryError) or capturing(rows.device):
                raise
            self._loop(error)
            return None
        return out, changed

    def _looped(self, rows: Tensor, keys: Tensor | None) -> tuple[Tensor, Tensors]:
        tensors = {name: stacked.unbind() for name, stacked in self._tensors().items()}
        seeds = [0] * len(rows) if keys is None else keys[:, 0].tolist()
        answers = []
        for r, (module, x) in enumerate(zip(self.runs, rows.unbind(), strict=True)):
            own = {name: parts[r].clone() for name, parts in tensors.items()}
            its_keys = None if keys is None else keys[r]
            with seeded(derive_seed(self.site, seeds[r]), rows.device):
                answers.append(self._call(module, own, x.clone(), its_keys))
        outs, changed = zip(*answers, strict=True)
        return torch.stack(outs), {n: torch.stack([c[n] for c in changed]) for n in changed[0]}

    def _loop(self, reason: object) -> None:
        self.loops = True
        logging.getLogger("seq_models").info("Looping over the mixer %s: %s", self.label, reason)

    def _tensors(self) -> Tensors:
        """Buffers are copies: a call may fail half way, and its backward pass needs them whole."""
        buffers = {name: buffer.clone() for name, buffer in self.module.named_buffers()}
        return dict(self.module.named_parameters()) | buffers

    def _call(
        self, module: nn.Module, tensors: Tensors, x: Tensor, keys: Tensor | None
    ) -> tuple[Tensor, Tensors]:
        """One run's rows and buffers. `functional_call` puts a reassigned buffer in `tensors`."""
        module.train(keys is not None)
        with nullcontext() if keys is None else _HashedDropout(keys[None, :1], self.site << 20):
            out = require_rows(f"The mixer {self.label}", functional_call(module, tensors, (x,)), x)
        return out, {name: tensors[name] for name, _ in module.named_buffers()}


class _HashedDropout(TorchFunctionMode):
    """Draws `F.dropout` from the run's key, so that it is the same in any group and in a graph."""

    def __init__(self, key: Tensor, site: int) -> None:
        self.key, self.site = key, site

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is not F.dropout or not (kwargs["training"] and 0 < kwargs["p"] < 1):
            return func(*args, **kwargs or {})
        (x,), self.site = args, self.site + 1
        cells = x.reshape(1, 1, 1, -1, *x.shape[-1:] or [1])
        rows, sites = torch.arange(cells.shape[3], device=x.device), range(self.site, self.site + 1)
        out = Dropout(kwargs["p"], self.key).mask(sites, rows, cells.shape[4])(cells).view(x.shape)
        return x.copy_(out) if kwargs["inplace"] else out


def _alike(first: nn.Module, second: nn.Module) -> bool:
    def attributes(module: nn.Module) -> tuple[list[Any], object]:
        own = [
            (type(m), {k: v for k, v in vars(m).items() if k not in _TORCHS_ATTRIBUTES})
            for m in module.modules()
        ]
        return tree_flatten(own)

    def same(a: Any, b: Any) -> bool:
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            return torch.equal(a, b)
        try:
            return np.array_equal(a, b)
        except (RuntimeError, ValueError):  # objects that hold tensors, and compare by them
            return False

    (ours, layout), (theirs, other) = attributes(first), attributes(second)
    return layout == other and all(map(same, ours, theirs))
