"""Teacher-forced and free-running evaluation, against a loop over rows and positions."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from seq_fixtures import SMALL, Data, echo_data, shaken, small, users_model
from seq_models import ModelError, evaluate, evaluate_many

DATA = echo_data(9)


@torch.no_grad()
def one_at_a_time(model, data, free_running):
    predictions, losses = np.full_like(data.positions, -1), []
    for row, column in np.argwhere(data.positions >= 0):
        if column == 0:
            tokens = [*data.tokens[row], 0]
        position = data.positions[row, column]
        logits = model(torch.tensor([tokens[: position + 1]]))[0, -1]
        predictions[row, column] = logits.argmax()
        losses.append(F.cross_entropy(logits, torch.tensor(data.targets[row, column])))
        if free_running:
            tokens[position + 1] = predictions[row, column]
    return predictions, np.mean(losses)


@pytest.mark.parametrize("free_running", [False, True])
@pytest.mark.parametrize("kind", [*SMALL, "own"])
def test_predictions_and_loss_equal_the_plain_loop(kind, free_running, monkeypatch):
    monkeypatch.setattr("seq_models._inference.stacked._CPU_FLOATS", 40_000)  # several batches
    monkeypatch.setattr("seq_models._inference.evaluation.PIECE", 4)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = (users_model() if kind == "own" else shaken(kind)).eval()
    predictions, loss = one_at_a_time(model, DATA, free_running)
    found = evaluate(model, DATA, free_running=free_running)
    np.testing.assert_array_equal(found.predictions, predictions)
    assert found.loss == pytest.approx(loss, rel=1e-5)


def test_rates_ignore_padding_and_one_mistake_spoils_one_sequence():
    model = shaken("lstm")
    targets = evaluate(model, DATA).predictions
    targets[0, 0] = (targets[0, 0] + 1) % 4
    targets[1] = -1
    found = evaluate(model, replace(DATA, targets=targets))
    assert found.accuracy == pytest.approx(1 - 1 / (targets >= 0).sum())
    assert found.sequence_accuracy == 7 / 8


def test_without_targets_there_are_still_predictions():
    model = shaken("conv")
    found = evaluate(model, replace(DATA, targets=np.full_like(DATA.targets, -1)))
    np.testing.assert_array_equal(found.predictions, evaluate(model, DATA).predictions)
    assert np.isnan(found.accuracy)


def test_narrow_integer_types_and_tensors_are_taken():
    model = shaken("rope")
    narrow = Data(*(array.astype(np.int8) for array in vars(DATA).values()))
    as_tensors = Data(*map(torch.from_numpy, vars(DATA).values()))
    assert evaluate(model, narrow).loss == evaluate(model, as_tensors).loss


def test_a_recurrent_model_running_free_reads_each_token_once_more():
    model, read = shaken("lstm"), []
    model.register_forward_pre_hook(lambda _, arguments: read.append(arguments[0].numel()))
    evaluate(model, echo_data(1, longest=400, queries=80), free_running=True)
    assert sum(read) == 2 * read[0]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["rope", "conv", "lstm"])
def test_no_allocation_at_query_length_10_000_is_quadratic(kind):
    tokens = np.random.default_rng(0).integers(4, size=(2, 20_001))
    positions = np.tile(np.arange(1, 20_000, 2), (2, 1))
    data = Data(tokens, np.full(2, 20_001), positions, tokens[:, 2::2])
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the profiler sees its own thread only
    try:
        with torch.profiler.profile(profile_memory=True) as profile:
            assert np.isfinite(evaluate(small(kind), data).loss)
    finally:
        torch.set_num_threads(threads)
    assert 2**20 < max(event.cpu_memory_usage for event in profile.events()) < 2**26


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (SimpleNamespace(tokens=DATA.tokens), "has no 'positions'"),
        (replace(DATA, tokens=DATA.tokens / 1), "tokens must be a non-empty array of integers"),
        (replace(DATA, tokens=[[0], [0, 1]]), "not a rectangular array"),
        (replace(DATA, tokens=DATA.tokens - 1), "row 0 has a negative token"),
        (replace(DATA, tokens=DATA.tokens + 1), "vocab_size=8"),
        (replace(DATA, lengths=DATA.lengths[:2]), "shapes disagree"),
        (replace(DATA, lengths=DATA.lengths + 30), "length beyond"),
        (replace(DATA, lengths=DATA.lengths * 0), "position at or beyond its length"),
        (replace(DATA, targets=DATA.targets * 0), "target where its position is -1"),
        (replace(DATA, targets=np.where(DATA.targets < 0, -2, 0)), "target below -1"),
        (replace(DATA, targets=np.where(DATA.targets < 0, -1, 4)), "num_classes=5"),
    ],
)
def test_bad_data_is_refused(data, message):
    with pytest.raises(ModelError, match=message):
        evaluate(small("rnn"), data)


def test_targets_of_minus_100_are_unscored():
    data, model = echo_data(9), small("rnn")
    data.targets[0] = -1
    marked = replace(data, targets=np.where(data.targets < 0, -100, data.targets))
    np.testing.assert_equal(vars(evaluate(model, marked)), vars(evaluate(model, data)))
    assert marked.targets.min() == -100


@pytest.mark.parametrize("scored", [True, False])
def test_nan_weights_and_logits_are_errors(scored):
    data, model = echo_data(9), small("rnn")
    data.targets[: 0 if scored else 9] = -1
    model.head.weight.data[0, 0, 0] = torch.nan
    for call in (lambda: evaluate(model, data), lambda: evaluate_many([small("rnn"), model], data)):
        with pytest.raises(ModelError, match=r"'head\.weight' holds NaN"):
            call()
    own = users_model()
    own.block.mean.fill_(torch.nan)
    with pytest.raises(ModelError, match="logits for row 0"):
        evaluate(own, data)
