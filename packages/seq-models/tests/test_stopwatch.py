"""The record of where time goes, on a clock that the tests move."""

import threading
from functools import partial
from types import SimpleNamespace

import pytest

from seq_fixtures import echo_data, small
from seq_models import Run, Stage, Stopwatch, train
from seq_models._inference import stacked
from seq_models._ops import streams
from seq_models._training import checkpoints, fused
from simulated_cuda import train_on_a_simulated_card


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr("seq_models._base.stopwatch.time", clock)
    return clock


def spent(watch):
    return {name: seconds for name, seconds in watch.seconds.items() if seconds}


def test_each_moment_counts_once_for_the_innermost_and_the_foremost_phase(clock):
    def elsewhere(name, seconds):
        with Stopwatch.phase(name):
            clock.now += seconds

    with Stopwatch() as watch:
        clock.now += 1
        with Stopwatch.phase("data"):
            elsewhere("mine", 2)
            for name, seconds in (("steps", 4), ("storing", 8)):
                thread = threading.Thread(target=elsewhere, args=(name, seconds))
                thread.start()
                thread.join()
            assert watch.seconds["data"] == 8
    clock.now += 16
    assert spent(watch) == {"other": 1, "mine": 2, "steps": 4, "data": 8}


def test_queued_work_is_booked_to_the_phase_that_queued_it(clock, monkeypatch, tmp_path):
    """The card's work takes no time until the host waits for it."""
    train_on_a_simulated_card(monkeypatch)
    queue = []

    def after(owner, name, effect):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a: (original(*a), effect())[0])

    def tick(seconds):
        clock.now += seconds

    def fresh(epoch):
        tick(1e6)
        return echo_data(48)

    after(fused.FusedGroup, "step", partial(tick, 100))  # its Python: a rehearsal and a capture
    after(type(fused.GraphReplay()), "__call__", partial(queue.append, 1))
    after(checkpoints, "write_tensors", partial(tick, 1e8))
    passes = stacked.in_passes
    monkeypatch.setattr(stacked, "in_passes", lambda *a: (queue.append(1e4), passes(*a))[1])
    after(streams, "wait", lambda: (tick(sum(queue)), queue.clear()))
    stage = Stage(fresh, echo_data(9, 1), max_epochs=3)
    with Stopwatch() as watch:
        train(partial(small, "rnn", layers=1), [stage], [Run(checkpoint=tmp_path)])
    assert spent(watch) == {
        "steps": 6,
        "compiling": 200,
        "validation": 3e4,
        "data": 4e6,  # the second epoch's also for the run's identity
        "storing": 3e8,
    }
