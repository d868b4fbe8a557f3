"""Dropout is random to look at, yet a function of the sample's key and the place."""

import pytest
import torch

from seq_fixtures import echo_data, shaken, tensors
from seq_models._models.base import Pass
from seq_models._ops.dropout import Dropout


def test_cells_drop_at_the_rate_and_independently_of_their_neighbours():
    mask = Dropout(0.1, torch.arange(8)[None]).mask(range(4), torch.arange(128), 128)
    kept = mask(torch.ones(1, 8, 4, 128, 128))
    dropped = (kept == 0).float()
    assert dropped.mean() == pytest.approx(0.1, abs=0.002)
    assert kept.mean() == pytest.approx(1.0, abs=0.003)
    for axis in range(1, 5):
        assert (dropped * dropped.roll(1, axis)).mean() == pytest.approx(0.01, abs=0.001)
    for axis in (3, 4):  # as a binomial of 128 draws does
        assert dropped.sum(axis).var() == pytest.approx(128 * 0.09, rel=0.1)


@pytest.mark.parametrize("kind", ["rope", "conv", "lstm"])
def test_masks_do_not_depend_on_padding_other_rows_or_which_rows_are_scored(kind):
    model = shaken(kind, dropout=0.3)
    tokens, keys = tensors(echo_data(4))[0][None], torch.tensor([[5, 6, 7, 8]])
    positions = torch.tensor([[[3, 11]]])
    whole = model._logits(tokens, None, Pass.training(model, keys))
    part = model._logits(tokens[:, 2:3, :12], positions, Pass.training(model, keys[:, 2:3]))
    torch.testing.assert_close(part, whole[:, 2:3, [3, 11]], atol=1e-5, rtol=1e-4)
    assert not torch.allclose(whole, model._logits(tokens, None, Pass.training(model, keys + 9)))


@pytest.mark.parametrize("kind", ["rope", "rnn"])
def test_dropout_is_on_in_training_mode_only(kind):
    model, tokens = shaken(kind, dropout=0.3), tensors(echo_data(4))[0]
    assert not torch.equal(model(tokens), model(tokens))
    assert torch.equal(model.eval()(tokens), shaken(kind)(tokens))
