"""The choice of a backend on a GPU: check each at first use, then time those that pass."""

import math
import os
import time
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from seq_models._base.errors import require_choice
from seq_models._base.stopwatch import Stopwatch
from seq_models._ops import graphs
from seq_models._ops.backend import note_backend
from seq_models._ops.parity import Operator, forward_and_backward
from seq_models._ops.simd import is_eager

KERNEL_DTYPES = (torch.float32, torch.bfloat16)
VARIABLE = "SEQ_MODELS_KERNELS"
# Kernels that run only where the variable names them. One leaves once it has passed the GPU check.
KERNELS = ("resident-lstm", "fused-block", "gru", "delta-rule")
_REPEATS = 3

_warned: set[str] = set()


def working_dtype(x: Tensor) -> torch.dtype:
    """The dtype in which a matrix product would take x."""
    if torch.is_autocast_enabled(x.device.type) and x.dtype != torch.float64:
        return torch.get_autocast_dtype(x.device.type)
    return x.dtype


@dataclass(frozen=True)
class Variant:
    """Calls that run the same compiled kernels, so that one check speaks for them all."""

    device: torch.device
    dtype: torch.dtype
    size: int = 0  # of a head, or of a hidden state
    gates: int = 0
    dropout: bool = False
    width: int = 0  # of the rows, where the kernels are compiled for that too

    @property
    def tolerance(self) -> float:
        """Above rounding, cuDNN's TF32 included, and far below the error of a wrong kernel."""
        return 3e-3 if self.dtype.itemsize >= 4 else 4e-2


@dataclass
class Selector:
    """Runs one operator on its fastest correct backend, and remembers which that is.

    `error(backend, variant)` compares a backend with the reference on small inputs of its own: the
    caller's may hold a diverged run, or zeros that hide a fault. Threads may share a selector: one
    of them checks and times, and the others wait for its choice.
    """

    operator: str
    reference: Operator
    error: Callable[[Operator, Variant], float]
    _passed: dict[Hashable, bool] = field(default_factory=dict)
    _chosen: dict[Hashable, str] = field(default_factory=dict)

    def run(self, backends: dict[str, Operator], variant: Variant, *arguments: Any) -> Any:
        """Call one of `backends`, listed in order of preference, or else the reference."""
        if not is_eager():
            return self.reference(*arguments)
        tensors = [x for x in arguments if isinstance(x, Tensor)]
        training = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
        # Sizes within a factor of two share a measurement.
        sizes = tuple(n.bit_length() for x in tensors for n in x.shape)
        repeatable = torch.are_deterministic_algorithms_enabled()
        key = (variant, tuple(backends), sizes, training, graphs.for_graph(), repeatable)
        device = variant.device
        with (
            torch.cuda.device(device if device.type == "cuda" else -1),
            torch.autocast(device.type, enabled=False),
        ):
            if key in self._chosen:
                name = self._chosen[key]
            elif graphs.capturing(device):  # nothing can be checked or timed now
                name = next((n for n in backends if self._passed.get((variant, n))), "reference")
            else:
                with Stopwatch.phase("compiling"), graphs.device_lock:
                    if key not in self._chosen:  # another thread may have chosen meanwhile
                        self._chosen[key] = self._choose(backends, variant, arguments, training)
                name = self._chosen[key]
            note_backend(self.operator, name)
            return backends.get(name, self.reference)(*arguments)

    def _choose(
        self,
        backends: dict[str, Operator],
        variant: Variant,
        arguments: Sequence[Any],
        training: bool,
    ) -> str:
        sound = {n: run for n, run in backends.items() if self._passes(n, run, variant)}
        if len(sound) > 1 and not torch.are_deterministic_algorithms_enabled():
            return self._fastest(sound, arguments, training)
        return next(iter(sound), "reference")

    def _passes(self, name: str, backend: Operator, variant: Variant) -> bool:
        if (variant, name) not in self._passed:
            self._passed[variant, name] = self._check(name, backend, variant)
        return self._passed[variant, name]

    def _check(self, name: str, backend: Operator, variant: Variant) -> bool:
        try:
            with torch.inference_mode(False), torch.enable_grad():
                error = self.error(backend, variant)
        except torch.OutOfMemoryError:
            raise
        except Exception as failure:  # compilers and drivers raise errors of many types
            self._report(name, failure)
            return False
        if error > variant.tolerance:
            _warn_once(
                f"{self.operator} {name}",
                f"The {name} backend of {self.operator} is off its reference by {error:.2g} in "
                f"{variant.dtype} (at most {variant.tolerance:g} is allowed)",
            )
        return error <= variant.tolerance

    def _fastest(self, sound: dict[str, Operator], arguments: Sequence[Any], training: bool) -> str:
        times = {}
        for name, backend in sound.items():
            try:
                times[name] = seconds(backend, arguments, training=training)
            except RuntimeError as failure:  # a library may refuse this shape, or to be captured
                self._report(name, failure)
        return min(times, key=times.__getitem__, default="reference")

    def _report(self, name: str, failure: Exception) -> None:
        if isinstance(failure, ImportError) and (failure.name or "").startswith("triton"):
            _warn_once("triton", "Triton cannot be imported (pip install triton)")
        else:
            reason = f"{type(failure).__name__}: {failure}"
            _warn_once(
                f"{self.operator} {name}",
                f"The {name} backend of {self.operator} failed ({reason})",
            )


def _warn_once(subject: str, problem: str) -> None:
    if subject not in _warned:
        _warned.add(subject)
        warnings.warn(
            f"{problem}. Another backend or the plain reference runs instead, which may be slower.",
            RuntimeWarning,
            stacklevel=2,
        )


def lazily(module: str, name: str) -> Operator:
    """A function of a module under `_ops` that needs Triton, imported at its first call."""
    return lambda *given, **options: getattr(import_module(f"{__package__}.{module}"), name)(
        *given, **options
    )


def opted_in(kernel: str) -> bool:
    """Whether the environment names this kernel, in a list with commas or as `all`.

    Raises:
        ModelError: if it names an unknown kernel.
    """
    require_choice("opt-in kernel", kernel, KERNELS)
    names = os.environ.get(VARIABLE, "").replace(",", " ").split()
    for name in names:
        require_choice(f"kernel in {VARIABLE}:", name, (*KERNELS, "all"))
    return kernel in names or "all" in names


def seconds(operator: Operator, arguments: Sequence[Any], *, training: bool) -> float:
    """The best of a few calls, from a graph if the caller will be one; inf if out of memory."""

    def work() -> object:
        if training:
            return forward_and_backward(operator, arguments, lambda _, out: torch.ones_like(out))
        return operator(*arguments)

    try:
        work()
        timed = graphs.capture(work).replay if graphs.for_graph() else work
        return min(_once(timed) for _ in range(_REPEATS))
    except torch.OutOfMemoryError:
        return math.inf


def _once(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start
