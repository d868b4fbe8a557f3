"""A stage's new tokens start beside the known ones, once, in any model with an embedding."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from seq_fixtures import CLASSES, VOCAB, assert_same_result, echo_data, small, users_model
from seq_models import ModelError, Run, Stage, load_model, train

FIRST = Stage(echo_data(30), echo_data(8, 9), max_epochs=1)
SECOND = replace(FIRST, max_epochs=2, new_tokens={3: [0, 1], np.int64(5): range(2, 3)})


class Positioned(nn.Module):
    def __init__(self):
        super().__init__()
        self.places = nn.Embedding(64, 8)
        self.words = nn.Embedding(VOCAB, 8)
        self.head = nn.Linear(8, CLASSES)

    def forward(self, tokens):
        x = self.words(input=tokens.T).transpose(0, 1)
        return self.head(x + self.places(torch.arange(tokens.shape[1])))


class Stepwise(Positioned):
    def forward(self, tokens):
        start = self.words(torch.zeros_like(tokens[:, 0]))
        return self.head(torch.stack([start + self.words(step) for step in tokens.T], dim=1))


class Prefixed(Positioned):
    def forward(self, tokens):
        return self.head(self.words(nn.functional.pad(tokens, (1, 0))).cumsum(1)[:, 1:])


def normed(seed):
    model = Positioned()
    nn.utils.parametrizations.weight_norm(model.words)
    return model


class OneHot(nn.Linear):
    def forward(self, tokens):
        return super().forward(nn.functional.one_hot(tokens, VOCAB).float())


MODELS = {
    "transformer": (partial(small, "learned"), "embedding"),
    "lstm": (partial(small, "lstm"), "embedding"),
    "token model": (users_model, "embedding.weight"),
    "two tables": (lambda seed: Positioned(), "words.weight"),
    "a step at a time": (lambda seed: Stepwise(), "words.weight"),
    "a token of its own first": (lambda seed: Prefixed(), "words.weight"),
}


@pytest.mark.parametrize("kind", MODELS)
def test_only_the_new_rows_move_and_by_the_mean_of_their_known_ones(kind):
    make, name = MODELS[kind]
    still = [Run(seed=seed, learning_rate=0) for seed in (0, 1)]
    plain = train(make, [FIRST, replace(SECOND, new_tokens=None)], still)
    for ours, theirs in zip(train(make, [FIRST, SECOND], still), plain, strict=True):
        expected = {key: value.detach() for key, value in theirs.model.named_parameters()}
        table = expected[name].view(VOCAB, -1)
        table[3] += (table[0] + table[1]) / 2
        table[5] += table[2]
        torch.testing.assert_close(dict(ours.model.named_parameters()), expected)


@pytest.mark.parametrize("kind", ["transformer", "token model"])
def test_stopping_before_and_after_they_start_changes_no_bit(kind, tmp_path):
    def stop_at(step, now):
        if now.steps_done >= step:
            raise KeyboardInterrupt

    call, runs = partial(train, MODELS[kind][0], [FIRST, SECOND]), [Run(checkpoint=tmp_path)]
    for step in (3, 3, 5):
        with pytest.raises(KeyboardInterrupt):
            call(runs, progress=partial(stop_at, step))
        if step == 3:
            best = load_model(tmp_path, into=MODELS[kind][0](0)).state_dict()
            torch.testing.assert_close(best, train(MODELS[kind][0], [FIRST])[0].model.state_dict())
    assert_same_result(call(runs)[0], call()[0])
    for other in (None, {3: [0]}):
        with pytest.raises(ModelError, match=r"another run: its stages\[1\] new_tokens"):
            train(MODELS[kind][0], [FIRST, replace(SECOND, new_tokens=other)], runs)


@pytest.mark.parametrize(
    ("new_tokens", "message"),
    [
        ([3, 4], "must map each new token"),
        ({3: []}, "one or more tokens"),
        ({3: 0}, "one or more tokens"),
        ({3: np.array(0)}, "one or more tokens"),
        ({-1: [0]}, "A key of new_tokens"),
        ({3: [0.5]}, r"A token in new_tokens\[3\]"),
        ({3: [4], 4: [0]}, "lists 4, which is new itself"),
    ],
)
def test_a_bad_mapping_is_refused(new_tokens, message):
    with pytest.raises(ModelError, match=message):
        replace(FIRST, new_tokens=new_tokens)


@pytest.mark.parametrize(
    ("make", "new_tokens", "message"),
    [
        (users_model, {VOCAB: [0]}, "names token 7, but the model has 7"),
        (partial(small, "rope"), {0: [VOCAB]}, "names token 7, but the model has 7"),
        (lambda seed: OneHot(VOCAB, CLASSES), {3: [0]}, "no table to change in OneHot"),
        (normed, {3: [0]}, "weight is a plain parameter"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_before_the_first_stage(make, new_tokens, message):
    seen = []
    with pytest.raises(ModelError, match=message):
        train(make, [FIRST, replace(FIRST, new_tokens=new_tokens)], progress=seen.append)
    assert not seen
