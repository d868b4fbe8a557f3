"""How far a backend is from its reference, in outputs and in every gradient."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from seq_models._ops.dropout import Mask

Operator = Callable[..., Any]


def normal(seed: int, *shape: int) -> Tensor:
    """Standard normal values on the CPU that leave the global random state alone."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu")


def forward_and_backward(
    operator: Operator, arguments: Sequence[Any], cotangent: Callable[[int, Tensor], Tensor]
) -> list[Tensor]:
    """The outputs, then the gradient of every floating-point argument. The caller's graph is safe.

    `cotangent(n, output)` gives the gradient that flows into output number n.
    """
    fresh = [x.detach().requires_grad_() if _is_real(x) else x for x in arguments]
    result = operator(*fresh)
    outputs = [result] if isinstance(result, Tensor) else [x for x in result if x is not None]
    cotangents = [cotangent(n, output) for n, output in enumerate(outputs)]
    return [*outputs, *torch.autograd.grad(outputs, list(filter(_is_real, fresh)), cotangents)]


def relative_error(found: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """The largest |found - expected| / |expected| over the pairs. NaN counts as infinite."""
    worst = 0.0
    for ours, theirs in zip(found, expected, strict=True):
        if ours.shape != theirs.shape:
            return math.inf
        ours, theirs = ours.detach().cpu().double(), theirs.detach().cpu().double()
        # The floor lets rounding pass where the true value is zero, as for a lone key's gradient.
        error = float((ours - theirs).norm() / theirs.norm().clamp(min=0.1))
        worst = max(worst, math.inf if math.isnan(error) else error)
    return worst


def disagreement(
    operator: Operator, reference: Operator, arguments: Sequence[Any], device: torch.device
) -> float:
    """The relative error of `operator` on the device against `reference` in float64 on the CPU."""

    def cotangent(n: int, output: Tensor) -> Tensor:
        return normal(n, *output.shape).bfloat16().to(output)  # exact in every precision

    exact = [x.double() if _is_real(x) else x for x in arguments]
    moved = [_moved(x, device) for x in arguments]
    return relative_error(
        forward_and_backward(operator, moved, cotangent),
        forward_and_backward(reference, exact, cotangent),
    )


def _moved(x: Any, device: torch.device) -> Any:
    if isinstance(x, Mask):
        return replace(x, of_row=x.of_row.to(device), of_column=x.of_column.to(device))
    return x.to(device) if isinstance(x, Tensor) else x


def _is_real(x: object) -> bool:
    return isinstance(x, Tensor) and x.is_floating_point()
