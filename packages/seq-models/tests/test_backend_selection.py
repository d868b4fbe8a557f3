"""Which backend runs on a GPU, and what happens when one is wrong, broken or missing."""

import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from kernel_fixtures import forget_choices, take_the_gpu_path
from seq_fixtures import echo_data, small, tensors
from seq_models._ops import adamw, graphs, selection
from seq_models._ops.adamw import reference as adamw_reference
from seq_models._ops.backend import note_backend, record_backends
from seq_models._ops.parity import disagreement, normal
from seq_models._ops.selection import Selector, Variant

CPU = torch.device("cpu")
X = normal(0, 5)


def square(x):
    return x * x


def crash(x):
    raise RuntimeError("ptxas gave up")


class Bench:
    """A selector for `square`, whose backends take the times that a test gives them."""

    def __init__(self, monkeypatch):
        forget_choices(monkeypatch)
        monkeypatch.setattr(selection, "seconds", self.seconds)
        self.selector = Selector("square", square, self.error)
        self.times, self.checks, self.timings = {}, 0, 0

    def error(self, backend, variant):
        self.checks += 1
        return disagreement(backend, square, [X], variant.device)

    def seconds(self, backend, arguments, *, training):
        self.timings += 1
        return self.times[backend](*arguments)

    def ran(self, x=X, size=0, **backends):
        with record_backends() as used:
            result = self.selector.run(backends, Variant(CPU, x.dtype, size), x)
        torch.testing.assert_close(result, x * x)
        return used["square"]


@pytest.fixture
def bench(monkeypatch):
    return Bench(monkeypatch)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_correct_kernel_is_checked_once_and_used(bench, mode):
    state = torch.get_rng_state()
    with mode():
        assert [bench.ran(x, kernel=torch.square) for x in (X, X, X[:1])] == ["kernel"] * 3
    assert (bench.checks, bench.timings) == (1, 0)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda x: 1.01 * x * x, "off its reference by 0.01"),
        (lambda x: x * x.detach(), "off its reference by 0.5"),
        (lambda x: x * torch.nan, "off its reference by inf"),
        (lambda x: (x * x)[None], "off its reference by inf"),
        (crash, "RuntimeError: ptxas gave up"),
    ],
    ids=["output", "gradient", "nan", "shape", "crash"],
)
def test_a_faulty_kernel_warns_once_and_the_reference_runs(bench, kernel, message):
    with pytest.warns(RuntimeWarning, match=message) as caught:
        assert {bench.ran(size=size, kernel=kernel) for size in (1, 1, 2)} == {"reference"}
    assert len(caught) == 1


def test_a_fault_in_one_variant_does_not_hide_behind_another(bench):
    assert bench.ran(size=1, kernel=torch.square) == "kernel"
    with pytest.warns(RuntimeWarning):
        assert bench.ran(size=2, kernel=torch.sin) == "reference"


def test_the_faster_backend_is_measured_for_each_shape_and_remembered(bench):
    bench.times = {square: len, torch.square: lambda x: 50}
    backends = {"kernel": square, "library": torch.square}
    ran = [bench.ran(normal(0, n), **backends) for n in (5, 6, 100, 5, 101)]
    assert ran == ["kernel", "kernel", "library", "kernel", "library"]
    assert bench.timings == 4


def test_threads_that_meet_a_new_shape_together_check_and_time_it_once(bench):
    together = threading.Barrier(4)

    def first_use(_):
        together.wait()
        return bench.ran(kernel=square, library=torch.square)

    bench.times = {square: lambda x: time.sleep(0.05) or 1, torch.square: len}
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(first_use, range(4))) == {"kernel"}
    assert (bench.checks, bench.timings) == (2, 2)


def test_a_backend_that_fails_on_the_real_shape_loses(bench):
    bench.times = {square: crash, torch.square: len}
    with pytest.warns(RuntimeWarning, match="kernel backend of square failed"):
        assert bench.ran(kernel=square, library=torch.square) == "library"


def test_deterministic_mode_does_not_let_the_clock_choose(bench, monkeypatch):
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    assert bench.ran(kernel=square, library=torch.square) == "kernel"
    assert bench.timings == 0


def test_nothing_is_checked_during_a_capture_and_nothing_unchecked_runs(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(graphs, "capturing", lambda device: True)
        assert bench.ran(kernel=square) == "reference"
        assert bench.checks == 0
    assert bench.ran(kernel=square) == "kernel"


def test_running_out_of_memory_does_not_condemn_a_kernel(bench):
    def starved(x):
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        bench.ran(kernel=starved)
    assert bench.ran(kernel=square) == "kernel"


@pytest.mark.parametrize(
    ("field", "value"), [("learning_rate", 0.15), ("weight_decay", 0.0), ("clip_norm", torch.inf)]
)
def test_the_optimizer_check_notices_an_ignored_setting(field, value):
    def careless(state, gradients, settings):
        ignored = settings._replace(**{field: torch.full((5,), value)})
        adamw_reference.adamw(state, gradients, ignored)

    variant = Variant(CPU, torch.float32)
    assert adamw.error(careless, variant) > variant.tolerance


def test_without_triton_there_is_one_warning_and_the_same_logits(monkeypatch):
    models = [small("rope", width=32, heads=2), small("lstm")]
    tokens, positions, _ = tensors(echo_data(3))
    expected = [model(tokens, positions) for model in models]
    take_the_gpu_path(monkeypatch)
    monkeypatch.setitem(sys.modules, "triton", None)
    for name in [n for n in sys.modules if n.startswith("seq_models._ops.")]:
        package, _, module = name.rpartition(".")
        if module in ("fused", "kernels", "tiles"):
            monkeypatch.delitem(sys.modules, name)
            monkeypatch.delattr(sys.modules[package], module)

    with warnings.catch_warnings(record=True) as caught, record_backends() as used:
        warnings.simplefilter("always")
        found = [model(tokens, positions) for model in models]
    assert [str(w.message).split(" (")[0] for w in caught] == ["Triton cannot be imported"]
    assert used == {"attention": "sdpa", "recurrence": "cudnn", "standardize": "reference"}
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_records_nest_merge_and_hear_other_threads():
    with record_backends() as outer:
        note_backend("attention", "triton")
        with record_backends() as inner, ThreadPoolExecutor(1) as pool:
            pool.submit(note_backend, "attention", "sdpa").result()
        note_backend("attention", "triton")
    note_backend("adamw", "triton")
    assert (outer, inner) == ({"attention": "sdpa+triton"}, {"attention": "sdpa"})
