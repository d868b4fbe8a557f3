"""Several models in one pass, against each model alone."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from kernel_fixtures import take_the_gpu_path
from seq_fixtures import CLASSES, SMALL, VOCAB, echo_data, small, users_model
from seq_models import ModelError, Recurrent, evaluate, evaluate_many
from seq_models._base.names import Names, set_names

DATA = echo_data(11)


@pytest.fixture(autouse=True)
def as_on_a_gpu(monkeypatch):
    take_the_gpu_path(monkeypatch, verdict=False)


def assert_as_alone(found, models, data, **options):
    for ours, model in zip(found, models, strict=True):
        for name, expected in vars(evaluate(model, data, **options)).items():
            if expected is None:
                assert getattr(ours, name) is None
            else:
                np.testing.assert_allclose(getattr(ours, name), expected, rtol=1e-4, atol=1e-6)


def watch_passes(monkeypatch, fits=lambda runs, rows: True):
    passes, logits = [], Recurrent._logits

    def noted(self, tokens, *arguments):
        if not fits(*tokens.shape[:2]):
            raise torch.OutOfMemoryError("injected")
        passes.append(tuple(tokens.shape[:2]))
        return logits(self, tokens, *arguments)

    monkeypatch.setattr(Recurrent, "_logits", noted)
    return passes


@pytest.mark.parametrize("kind", SMALL)
def test_stacked_models_score_as_they_do_alone(kind, monkeypatch):
    monkeypatch.setattr("seq_models._inference.stacked._CPU_FLOATS", 100_000)  # several batches
    models = [small(kind, seed, dropout=0.5) for seed in range(3)]
    found = evaluate_many(models, DATA, probabilities=True)
    assert_as_alone(found, models, DATA, probabilities=True)


@pytest.mark.parametrize("free_running", [False, True])
def test_any_mix_of_models_comes_back_in_order(monkeypatch, free_running):
    passes = watch_passes(monkeypatch)
    models = [small("rnn", 0), users_model(), small("gru"), small("rnn", 1)]
    found = evaluate_many(models, DATA, free_running=free_running)
    assert free_running or passes == [(2, 11), (1, 11)]
    assert_as_alone(found, models, DATA, free_running=free_running)


def test_distributions_and_names_are_matched_for_each_model():
    shares = np.random.default_rng(0).dirichlet(np.ones(CLASSES), DATA.targets.shape)
    data = SimpleNamespace(**vars(replace(DATA, targets=shares)), class_names=list("abcd"))
    models = [small("rnn", seed) for seed in range(4)]
    for model, classes in zip(models, ("dcba", "dcba", "bacd", "bacd"), strict=True):
        set_names(model, Names((), tuple(classes)))
    found = evaluate_many(models, data, probabilities=True)
    assert_as_alone(found, models, data, probabilities=True)


def test_out_of_memory_shrinks_the_batches_and_then_halves_the_models(monkeypatch):
    passes = watch_passes(monkeypatch, lambda runs, rows: runs <= 2 and rows <= 5)
    models = [small("rnn", seed) for seed in range(4)]
    found = evaluate_many(models, DATA)
    assert {runs for runs, _ in passes} == {2} and sum(rows for _, rows in passes) == 22
    monkeypatch.undo()
    assert_as_alone(found, models, DATA)


def test_bad_calls_are_refused():
    models = [small("rnn"), small("rnn")]
    with pytest.raises(ModelError, match="use evaluate"):
        evaluate_many(models[0], DATA)
    with pytest.raises(ModelError, match="must be a torch"):
        evaluate_many([None], DATA)
    with pytest.raises(ModelError, match="vocab_size"):
        evaluate_many(models, replace(DATA, tokens=DATA.tokens + VOCAB))
    assert evaluate_many([], DATA) == []
