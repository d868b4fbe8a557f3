"""The estimate of a training, against the training itself on a clock that work moves."""

from functools import partial
from types import SimpleNamespace

import pytest
import torch

from seq_fixtures import echo_data, small, users_model
from seq_models import ModelError, Run, Stage, estimate_training, train
from seq_models._inference import stacked
from seq_models._training import group
from simulated_cuda import train_on_a_simulated_card

TRAIN, VALIDATION = echo_data(48, longest=12, queries=3), echo_data(100, 1, longest=12, queries=3)


@pytest.fixture
def clock(monkeypatch):
    """A run's update takes 1 second, and a row of its validation 0.01."""
    clock = SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr("seq_models._training.estimate.time", clock)

    def charge(owner, name, cost):
        original = getattr(owner, name)

        def charged(*arguments):
            clock.now += cost(*arguments)
            return original(*arguments)

        monkeypatch.setattr(owner, name, charged)

    charge(group, "adamw", lambda state, *_: len(state.parameters))
    charge(stacked, "in_passes", lambda _, table, keep: len(table.data[0]) / 100)
    return clock


@pytest.mark.parametrize("make", [partial(small, "rnn"), users_model])
def test_the_estimate_is_the_time_of_the_training_and_writes_nothing(clock, make, tmp_path):
    def fresh(epoch):
        clock.now += 0.25 * (epoch > 0)
        return TRAIN

    stages = [
        Stage(TRAIN, VALIDATION, max_epochs=3),
        Stage(fresh, VALIDATION, max_steps=7, validate_every=3),
    ]
    runs = [Run(seed=seed, checkpoint=tmp_path / str(seed)) for seed in range(3)]
    estimate = estimate_training(make, stages, runs)
    assert not list(tmp_path.iterdir())
    before = clock.now
    results = train(make, stages, runs)
    assert estimate.seconds == pytest.approx(clock.now - before, rel=0.04)
    assert estimate.steps == sum(len(h.losses) for result in results for h in result.stages)


def test_the_memory_follows_the_length_of_the_rows():
    stages = [[Stage(echo_data(48, longest=length), VALIDATION)] for length in (200, 400)]
    short, long = (estimate_training(partial(small, "lstm"), s).peak_bytes for s in stages)
    assert 1.7 < long / short < 2.1
    assert long > 4 * 24 * 390 * 19 * 2  # at least the hidden states of both layers


def test_a_group_that_does_not_fit_is_estimated_in_halves(monkeypatch):
    train_on_a_simulated_card(monkeypatch)
    sizes, update = [], group.adamw

    def adamw(state, *arguments):
        sizes.append(len(state.parameters))
        if sizes[-1] > 2:
            raise torch.OutOfMemoryError("injected")
        update(state, *arguments)

    monkeypatch.setattr(group, "adamw", adamw)
    found = estimate_training(partial(small, "rnn"), [Stage(TRAIN, VALIDATION)], [Run()] * 4)
    assert (sizes[0], sizes[-1], found.steps) == (4, 2, 80)


def test_it_refuses_what_train_refuses():
    with pytest.raises(ModelError, match="needs CUDA"):
        estimate_training(users_model, [Stage(TRAIN, VALIDATION)], precision="bf16")
