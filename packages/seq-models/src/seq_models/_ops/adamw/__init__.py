"""Gradient clipping and AdamW, each run with its own settings."""

import torch
from torch import Tensor

from seq_models._ops.adamw import cpu, reference
from seq_models._ops.adamw.reference import AdamWSettings, AdamWState
from seq_models._ops.parity import Operator, normal, relative_error
from seq_models._ops.selection import Selector, Variant, lazily


def backends(variant: Variant) -> dict[str, Operator]:
    """Those that can run this variant."""
    return {"triton": lazily("adamw.fused", "adamw")} if variant.dtype == torch.float32 else {}


def _three_steps(backend: Operator, device: torch.device, size: int) -> list[Tensor]:
    """Five runs: clipped, under its limit, without a limit, stopped, and NaN at the second step."""
    start = normal(0, 5, size).to(device)
    state = AdamWState(
        start.clone(),
        torch.zeros_like(start),
        torch.zeros_like(start),
        torch.tensor([0, 7, 900, 2, 0], device=device),
        torch.tensor([True, True, True, False, True], device=device),
    )
    values = [[0.1, 0.2, 0.3, 0.1, 0.1], [0.0, 0.5, 0.1, 0.1, 0.2], [9.0, 1e4, torch.inf, 1.0, 9.0]]
    settings = AdamWSettings(*torch.tensor(values, dtype=torch.float32, device=device))
    for step in range(3):
        gradients = normal(step + 1, 5, size)
        if step == 1:
            gradients[4, -1] = torch.nan
        backend(state, gradients.to(device), settings)
    return [*(state.parameters - start), *state.mean, *state.square, *state.steps, *state.active]


def error(backend: Operator, variant: Variant, size: int = 2500) -> float:
    """The backend's relative error in each run's movement, moments, step count and flag."""
    expected = _three_steps(reference.adamw, torch.device("cpu"), size)
    return relative_error(_three_steps(backend, variant.device, size), expected)


_selector = Selector("adamw", reference.adamw, error)


def adamw(state: AdamWState, gradients: Tensor, settings: AdamWSettings) -> None:
    """`reference.adamw`, on the fastest path for these tensors."""
    if gradients.dtype == torch.float64:
        reference.adamw(state, gradients, settings)
    elif gradients.is_cuda:
        variant = Variant(gradients.device, gradients.dtype)
        _selector.run(backends(variant), variant, state, gradients, settings)
    else:
        cpu.adamw(state, gradients, settings)
