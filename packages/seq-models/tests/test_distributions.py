"""Targets that are distributions."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from seq_fixtures import CLASSES, echo_data, shaken, small, tensors
from seq_models import ModelError, Run, Stage, check_data, evaluate, train
from seq_models._training import grouping

DATA = echo_data(40)
SHARES = np.random.default_rng(0).dirichlet(np.ones(CLASSES), DATA.targets.shape)


@pytest.mark.parametrize("step", ["sharded", "fused", "unfused"])
def test_certain_distributions_train_as_classes_do(step, monkeypatch):
    def make(seed):
        return torch.nn.Sequential(small("rnn")) if step == "unfused" else small("rnn")

    if step == "fused":
        monkeypatch.setattr(grouping, "fuses", lambda model, device: True)
    certain = replace(DATA, targets=np.eye(CLASSES)[DATA.targets])
    hard, soft = (train(make, [Stage(d, d, max_epochs=2)])[0].stages[0] for d in (DATA, certain))
    for curve in ("losses", "accuracies", "validation_losses", "validation_accuracies"):
        assert getattr(soft, curve) == pytest.approx(getattr(hard, curve), rel=1e-4)


def test_scores_follow_their_definitions():
    model, scored = shaken("rope"), DATA.positions >= 0
    found = evaluate(model, replace(DATA, targets=SHARES), probabilities=True)
    predicted = model(*tensors(DATA)[:2]).softmax(-1).detach().numpy()[scored]
    true = SHARES[scored]
    assert found.probabilities[scored] == pytest.approx(predicted, abs=1e-5)
    assert not found.probabilities[~scored].any()
    assert found.tvd == pytest.approx(np.abs(true - predicted).sum(1).mean() / 2, rel=1e-4)
    assert found.loss == pytest.approx(-(true * np.log(predicted)).sum(1).mean(), rel=1e-4)
    assert found.accuracy == np.mean(true.argmax(1) == predicted.argmax(1))
    assert evaluate(model, replace(DATA, targets=np.full_like(SHARES, 1 / CLASSES))).accuracy == 1


def test_a_distribution_is_learned_and_the_weights_of_least_loss_are_kept():
    data = replace(DATA, targets=np.broadcast_to([0.6, 0.3, 0.1, 0], SHARES.shape))
    assert evaluate(small("rnn"), data).tvd > 0.3
    stage = Stage(data, data, max_epochs=30)
    (result,) = train(partial(small, "rnn"), [stage], [Run(learning_rate=0.03)])
    found = evaluate(result.model, data)
    assert found.tvd < 0.03
    assert found.loss == result.stages[0].validation_losses.min()


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (2 * SHARES, "do not sum to 1"),
        (2 * SHARES - 1 / CLASSES, "negative"),
        (np.full_like(SHARES, np.nan), "row 0 has probabilities"),
        (SHARES[:, :2], "shapes disagree"),
        (SHARES[..., 0], "or of probabilities with 3"),
        (np.pad(SHARES, ((0, 0), (0, 0), (0, 1))), "num_classes is 4"),
    ],
)
def test_what_is_no_distribution_is_refused(targets, message):
    with pytest.raises(ModelError, match=message):
        check_data(replace(DATA, targets=targets), num_classes=CLASSES)
