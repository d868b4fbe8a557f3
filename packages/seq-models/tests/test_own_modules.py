"""Users' modules in the trainer, the wrapper and the causality check."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from seq_fixtures import CLASSES, VOCAB, assert_same_result, echo_data, small, users_model
from seq_models import ModelError, Run, Stage, TokenModel, check_causal, evaluate, train

STAGE = Stage(echo_data(96), echo_data(24, seed=1), max_epochs=1)


def wrapped(block):
    return TokenModel(block, width=8, vocab_size=VOCAB, num_classes=CLASSES)


class TokensOnly(nn.Module):
    """Its optional second argument is not for positions, and its head is lazy."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCAB, 16, sparse=True)
        self.gru = nn.GRU(16, 16, batch_first=True)
        self.head = nn.LazyLinear(CLASSES)

    def forward(self, tokens, state=None):
        return self.head(self.gru(self.embedding(tokens), state)[0])


class OneAhead(nn.Module):
    def forward(self, x):
        return x + 0.01 * nn.functional.pad(x[:, 1:], (0, 0, 0, 1))


def test_a_module_of_tokens_alone_learns():
    stage = replace(STAGE, max_epochs=20, threshold=1.0)
    (result,) = train(lambda seed: TokensOnly(), [stage], [Run(learning_rate=3e-2)])
    assert evaluate(result.model, echo_data(50, seed=2)).accuracy > 0.95


def test_a_lazy_layer_starts_from_its_runs_seed():
    runs = [Run(seed=seed, learning_rate=0) for seed in range(2)]
    first, other = train(lambda seed: TokensOnly(), [STAGE], runs)
    assert not torch.equal(first.model.head.weight, other.model.head.weight)


def test_the_seed_decides_everything_and_global_generators_are_left_alone():
    def draws():
        return torch.rand(1).item(), random.random(), np.random.rand()  # noqa: NPY002

    def after_seeding(work):
        for seed in (torch.manual_seed, random.seed, np.random.seed):
            seed(11)
        return work(), draws()

    runs = [Run(seed=1), Run(seed=2), Run(seed=1)]
    (first, other, again), found = after_seeding(lambda: train(users_model, [STAGE], runs))
    assert found == after_seeding(lambda: None)[1]
    assert_same_result(first, again)
    assert not torch.equal(first.model.head.weight, other.model.head.weight)
    assert first.model.block.calls == 4


def test_frozen_parameters_of_a_built_in_model_stay_frozen():
    def make(seed):
        model = small("rope", seed)
        model.embedding.requires_grad_(False)
        return model

    (result,) = train(make, [STAGE], [Run(weight_decay=0.1)])
    assert torch.equal(result.model.embedding, make(0).embedding)
    assert not torch.equal(result.model.head.weight, make(0).head.weight)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (OneAhead, "position 0 change with the tokens after position 0"),
        (lambda: nn.GRU(8, 4, batch_first=True, bidirectional=True), "read the answers"),
        (lambda: nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), "read the answers"),
        (lambda: nn.GRU(8, 8), "batch_first=True"),
        (lambda: nn.Linear(8, 3), "must return the shape it is given"),
    ],
)
def test_a_block_that_reads_ahead_or_misshapes_is_refused(block, message):
    with pytest.raises(ModelError, match=message):
        check_causal(wrapped(block()), vocab_size=VOCAB)
    with pytest.raises(ModelError, match=message):
        train(lambda seed: wrapped(block()), [STAGE])


class Mixing(nn.Module):
    """Adds `leak(self, x)` to its input."""

    def __init__(self, leak):
        super().__init__()
        self.leak, self.gain, self.norm = leak, nn.Parameter(torch.zeros(8)), nn.BatchNorm1d(8)

    def forward(self, x):
        return x + self.leak(self, x)


def ahead(x, at=lambda places: places >= 0):
    return nn.functional.pad(x[:, 1:], (0, 0, 0, 1)) * at(torch.arange(x.shape[1]))[:, None]


@pytest.mark.parametrize(
    ("leak", "length", "message"),
    [
        (lambda _, x: ahead(x, lambda at: at >= 64), 70, "position 64 change"),
        (lambda _, x: ahead(x, lambda at: at == 131), 200, "position 131 change"),
        (lambda _, x: ahead(x, lambda at: at > 900), 1000, "read the answers"),
        (lambda self, x: self.gain * ahead(x), 30, "read the answers"),
        (lambda self, x: self.training * ahead(x), 30, "in training mode: its logits"),
        (lambda self, x: self.norm(x.mT).mT, 30, "in training mode.*BatchNorm"),
        (lambda _, x: x[:1], 30, "other rows"),
    ],
)
def test_late_gated_and_training_only_leaks_are_refused(leak, length, message):
    stage = Stage(echo_data(8), echo_data(40, longest=length))
    with pytest.raises(ModelError, match=message):
        train(lambda seed: wrapped(Mixing(leak)), [stage])


def test_a_leak_that_only_later_epochs_are_long_enough_for_is_refused():
    stage = Stage(lambda epoch: echo_data(8, longest=30 + 300 * epoch), echo_data(8), max_epochs=2)
    with pytest.raises(ModelError, match="read the answers"):
        train(lambda seed: wrapped(Mixing(lambda _, x: ahead(x, lambda at: at > 64))), [stage])


def test_noise_from_a_modules_own_generator_is_no_leak():
    noise = torch.Generator()
    block = Mixing(lambda self, x: self.training * torch.rand(x.shape, generator=noise))
    check_causal(wrapped(block), vocab_size=VOCAB)


def test_checking_and_evaluating_leave_the_model_as_it_was():
    model = users_model()
    model.block.gru.eval()
    model.head.bias.data.zero_()
    check_causal(model, vocab_size=VOCAB)
    evaluate(model, STAGE.validation, free_running=True)
    assert model.block.training and not model.block.gru.training
    assert model.block.calls == 0 and not model.block.mean.any() and not model.head.bias.any()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: nn.Embedding(3, CLASSES), "Enlarge its vocabulary"),
        (lambda: nn.Embedding(VOCAB, 2), "targets holds 3"),
        (lambda: nn.Sequential(nn.Embedding(VOCAB, 4), nn.Flatten()), "must return logits"),
        (nn.Identity, "no parameter"),
    ],
)
def test_a_module_that_does_not_fit_the_data_is_refused(model, message):
    with pytest.raises(ModelError, match=message):
        train(lambda seed: model(), [STAGE])
