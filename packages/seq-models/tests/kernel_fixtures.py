"""Where the kernels' tests run, and the GPU's code path on a machine without one."""

import importlib.util
from typing import NamedTuple

import pytest
import torch

from seq_fixtures import echo_data, small
from seq_models import Run, Stage
from seq_models._ops import (
    adamw,
    attention,
    block,
    matrix_state,
    recurrence,
    selection,
    standardize,
)
from seq_models._training.curriculum import Curriculum
from seq_models._training.fused import FusedGroup
from seq_models._training.state import RunState

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
# The interpreter's bf16 products are wrong, so only a GPU can check that precision.
DTYPES = [torch.float32, torch.bfloat16] if ON_GPU else [torch.float32]
ROUNDING = {torch.float32: 5e-5, torch.bfloat16: 3e-2}

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
needs_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a GPU")


def forget_choices(monkeypatch):
    """As in a new process: nothing checked, chosen or warned of."""
    monkeypatch.setattr(selection, "_warned", set())
    for module in (adamw, attention, block, matrix_state, recurrence, standardize):
        monkeypatch.setattr(module._selector, "_passed", {})
        monkeypatch.setattr(module._selector, "_chosen", {})


def take_the_gpu_path(monkeypatch, *, verdict=None):
    """Send CPU tensors where CUDA tensors go. All backends tie, so the first listed wins.

    A verdict takes the place of every check at first use.
    """
    forget_choices(monkeypatch)
    monkeypatch.setattr(torch.Tensor, "is_cuda", property(lambda _: True))
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
    monkeypatch.setattr(selection, "seconds", lambda *_, **__: 1.0)
    if verdict is not None:
        monkeypatch.setattr(selection.Selector, "_check", lambda *_: verdict)


class Trained(NamedTuple):
    parameters: torch.Tensor
    mean: torch.Tensor
    log: torch.Tensor


def fused_group(kind, device, precision="float32", *, replay=True, rows=9, **settings):
    """Two unlike runs, in batches of 2 whose last is short."""
    data = echo_data(rows, longest=12, queries=3)
    runs = [Run(seed=0), Run(seed=1, learning_rate=3e-3, weight_decay=0.1, clip_norm=None)]
    lessons, device = Curriculum.of([Stage(data, data)], 2).lessons, torch.device(device)
    states = [RunState(r, small(kind, r.seed, **settings).to(device), {}, lessons) for r in runs]
    return FusedGroup(states, device, precision, replay=replay)


def train_epochs(group, epochs):
    """Every epoch follows the same plan."""
    for _ in range(epochs):
        list(group.steps(group.plan()))
    return Trained(group.optimizer.parameters, group.optimizer.mean, group.log)
