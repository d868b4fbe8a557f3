"""A model keeps the names of its tokens and classes, and other data is matched to them."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from torch import nn

from seq_fixtures import CLASSES, VOCAB, echo_data, small
from seq_models import ModelError, Run, Stage, TokenModel, evaluate, load_model, save_model, train

DATA = echo_data(48)


def named(tokens="abcdef_", classes="abcd", soft=False):
    """The same samples, numbered by the place of each letter in these texts."""
    token = np.array([tokens.find(letter) for letter in "abcdef_"])
    label = np.array([*(classes.find(letter) for letter in "abcd"), -1])[DATA.targets]
    arrays = {
        "tokens": token[DATA.tokens],
        "targets": np.eye(len(classes))[label] if soft else label,
    }
    names = {"token_names": list(tokens), "class_names": list(classes)}
    return SimpleNamespace(**vars(DATA) | arrays | names)


def users_model(seed=0):
    return TokenModel(
        nn.GRU(8, 8, batch_first=True), width=8, vocab_size=VOCAB, num_classes=CLASSES
    )


def trained(make=None, stages=None, **run):
    stages = stages or [Stage(named(), named(), max_epochs=8)]
    return train(make or partial(small, "rnn"), stages, [Run(learning_rate=0.02, **run)])[0].model


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("make", [partial(small, "rnn"), users_model])
def test_another_numbering_gives_the_same_scores_after_saving(tmp_path, make, soft):
    model = trained(make, checkpoint=tmp_path / "run")
    save_model(model, tmp_path / "file")
    expected = evaluate(model, named(), probabilities=True)
    other, new = named("x_dcyba", "dxcab", soft), np.array([3, 4, 2, 0, -1])
    loaded = [load_model(tmp_path / name, into=make()) for name in ("run", "file")]
    for found in (evaluate(each, other, probabilities=True) for each in loaded):
        assert found.accuracy == expected.accuracy
    found = evaluate(model, other, probabilities=True)
    assert (found.accuracy, found.loss) == pytest.approx((expected.accuracy, expected.loss))
    assert (found.predictions == new[expected.predictions]).all()
    assert found.probabilities[..., new[:CLASSES]] == pytest.approx(expected.probabilities)


def test_without_names_that_numbering_is_misread():
    model, other = trained(), named("_dcbaef")
    right = evaluate(model, other).accuracy
    del other.token_names
    assert evaluate(model, other).accuracy < right - 0.2


@pytest.mark.parametrize(("field", "message"), [("token", "token 'z'"), ("class", "class 'z'")])
def test_what_the_model_never_had_is_refused(field, message):
    data = named()
    getattr(data, f"{field}_names")[1] = "z"
    with pytest.raises(ModelError, match=message):
        evaluate(trained(), data)


def test_the_stages_of_a_curriculum_are_brought_to_one_numbering():
    last = Stage(named(), named(), max_epochs=1)
    smaller = Stage(named("_dcba"), named("_abcd"), max_epochs=1)
    first, second = (trained(stages=[stage, last]) for stage in (last, smaller))
    assert evaluate(first, named()).loss == evaluate(second, named()).loss


def test_a_trained_model_does_not_go_on_in_another_numbering():
    model, other = trained(), named("_dcbaef")
    with pytest.raises(ModelError, match="another vocabulary"):
        train(lambda seed: model, [Stage(other, other)])


def test_a_model_without_names_warns_of_a_vocabulary_of_another_size():
    with pytest.warns(UserWarning, match="has 5 tokens and the model's has 7"):
        evaluate(small("rnn"), named("abcd_"))
