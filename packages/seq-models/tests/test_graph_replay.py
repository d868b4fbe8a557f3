"""Graph replay: on simulated graphs everywhere, and on real ones where there is a GPU."""

import gc
import math
import weakref

import pytest
import torch

from kernel_fixtures import ON_GPU, fused_group, needs_gpu, take_the_gpu_path, train_epochs
from seq_fixtures import SMALL, echo_data, small
from seq_models import Run, Stage
from seq_models._ops import graphs, selection
from seq_models._ops.backend import note_backend, record_backends
from seq_models._training.curriculum import Curriculum
from seq_models._training.fused import FusedGroup, GraphReplay
from seq_models._training.state import RunState
from simulated_cuda import SimulatedGraph, simulate_cuda

CUDA = torch.device("cuda")


class Counter:
    """A step that adds its width on the device, and counts how often its Python runs."""

    def __init__(self):
        self.total, self.calls = torch.zeros(()), 0

    def step(self, width):
        self.calls += 1
        note_backend("add", "torch")
        self.total += width


@pytest.fixture
def simulated(monkeypatch):
    simulate_cuda(monkeypatch)


def test_each_call_is_exactly_one_step_and_replays_run_no_python(simulated):
    counter, replay = Counter(), GraphReplay(CUDA)
    widths = [8, 8, 4, 8, 4, 4, 8, 4]
    for taken, width in enumerate(widths, start=1):
        replay(counter.step, width)
        assert counter.total == sum(widths[:taken])
    assert counter.calls == 4  # a rehearsal and a capture for each width
    with record_backends() as used:
        replay(counter.step, 8)
    assert used == {"add": "torch", "step": "cuda-graph"}


def test_the_graphs_share_the_memory_of_the_widest(simulated):
    counter, replay = Counter(), GraphReplay(CUDA)
    for width in (4, 4):
        replay(counter.step, width)
    narrow = replay._graphs[4].pool()
    for width in (8, 8, 4):
        replay(counter.step, width)
    assert replay._graphs[4].pool() is replay._graphs[8].pool() is not narrow
    assert counter.total == 28


@pytest.mark.parametrize(
    "wait", [float, torch.nonzero, lambda x: x[x > 0], lambda x: x + torch.tensor([1.0])]
)
def test_a_step_that_cannot_be_captured_warns_once_and_loses_no_step(simulated, wait):
    counter, replay = Counter(), GraphReplay(CUDA)

    def step(width):
        counter.step(width)
        wait(counter.total)

    with pytest.warns(RuntimeWarning, match="captured") as caught, record_backends() as used:
        for _ in range(4):
            replay(step, 2)
    assert (len(caught), counter.total, used["step"]) == (1, 8, "eager")
    assert gc.isenabled() and not SimulatedGraph.capturing


def test_timing_uses_a_graph_only_for_a_caller_that_will_be_one(simulated):
    calls = []

    def operator(x):
        calls.append(SimulatedGraph.capturing)
        return x * x

    assert 0 < selection.seconds(operator, [torch.ones(3)], training=False) < math.inf
    assert calls == [False] * 4
    with graphs.rehearsal():
        assert 0 < selection.seconds(operator, [torch.ones(3)], training=True) < math.inf
    assert calls[4:] == [False, True]


@pytest.mark.parametrize("dropout", [0.0, 0.2])
@pytest.mark.parametrize("kind", SMALL)
def test_the_trainers_step_replays_bit_for_bit(monkeypatch, simulated, kind, dropout):
    take_the_gpu_path(monkeypatch, verdict=False)  # only PyTorch's operators can be recorded
    monkeypatch.setattr("seq_models._inference.stacked.Stack.bucket", 2)
    eager, replayed = (fused_group(kind, "cpu", dropout=dropout) for _ in range(2))
    replayed._replay = GraphReplay(CUDA)
    with record_backends() as used:
        found = train_epochs(replayed, 2)
    assert used["step"] == "cuda-graph" and len(replayed._replay._backends) > 1
    torch.testing.assert_close(found, train_epochs(eager, 2), rtol=0, atol=0)


def test_a_group_frees_its_graphs_without_a_garbage_collection():
    group = fused_group("rope", "cuda" if ON_GPU else "cpu")
    replay = weakref.ref(group._replay)
    del group
    assert replay() is None


@needs_gpu
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("precision", ["float32", "bf16"])
@pytest.mark.parametrize("kind", SMALL)
def test_real_graphs_follow_eager_steps_and_never_wait(kind, precision):
    eager, replayed = (fused_group(kind, "cuda", precision, replay=r) for r in (False, True))
    with graphs.rehearsal():  # so that both choose the same backends
        expected = train_epochs(eager, 3)
    torch.testing.assert_close(train_epochs(replayed, 3).log, expected.log, rtol=2e-2, atol=1)
    steps = replayed.steps(replayed.plan())
    next(steps)  # uploads the plan
    torch.cuda.set_sync_debug_mode("error")
    try:
        list(steps)
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_replayed_step_follows_its_schedule_over_spans_of_any_length(monkeypatch, simulated):
    take_the_gpu_path(monkeypatch, verdict=False)
    data, curves = echo_data(9, longest=12, queries=3), []
    (lesson,) = Curriculum.of([Stage(data, data, max_steps=12, validate_every=4)], 2).lessons
    for replay in (GraphReplay(CUDA, enabled=False), GraphReplay(CUDA)):
        model = small("rnn")
        state = RunState(Run(schedule="one-cycle", learning_rate=0.1), model, {}, [lesson])
        group = FusedGroup([state], torch.device("cpu"), "float32")
        group._replay = replay
        while state.is_in(lesson):
            state.end_span(group.advance(None)[state])
        curves.append(state.histories[0].losses.tolist())
    assert replay._graphs and len(curves[0]) == 12
    assert curves[0] == curves[1]
