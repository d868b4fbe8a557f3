"""Hidden states layer by layer, and a block with another mixer."""

import pytest
import torch
from torch.nn import functional as F

from seq_fixtures import SMALL, echo_data, shaken, tensors
from seq_models import Recurrent
from seq_models._models.base import Pass, Stream
from seq_models._models.block import Block, Mixer

TOKENS, POSITIONS, _ = tensors(echo_data(5))


@pytest.mark.parametrize("kind", SMALL)
def test_the_last_hidden_state_gives_the_logits(kind):
    model = shaken(kind, dropout=0.5).train()
    states = model.hidden_states(TOKENS)
    assert states.shape == (5, model.config.layers + 1, 30, model.config.width)
    last, head = states[:, -1], model.head
    if not isinstance(model, Recurrent):
        last = F.layer_norm(last, last.shape[-1:], model.norm.weight[0], model.norm.bias[0])
    logits = last @ head.weight[0] + (0 if head.bias is None else head.bias)
    torch.testing.assert_close(logits, model.eval()(TOKENS), atol=1e-4, rtol=1e-4)
    chosen = states.take_along_dim(POSITIONS.clamp(min=0)[:, None, :, None], dim=2)
    padding = POSITIONS[:, None, :, None] < 0
    assert torch.equal(model.hidden_states(TOKENS, POSITIONS), chosen.masked_fill(padding, 0))


@pytest.mark.parametrize("kind", ["rope", "lstm"])
def test_earlier_hidden_states_are_those_of_a_shallower_model(kind):
    deep, shallow = shaken(kind), shaken(kind, layers=1)
    shallow.load_state_dict(deep.state_dict(), strict=False)
    assert torch.equal(deep.hidden_states(TOKENS)[:, 0], deep.embedding[0][TOKENS])
    torch.testing.assert_close(deep.hidden_states(TOKENS)[:, :2], shallow.hidden_states(TOKENS))


class RunningSum(Mixer):
    name = "running_sum"

    def forward(self, x, positions, this):
        return Stream(x.rows(None).cumsum(dim=2)).rows(positions)


def test_a_block_takes_any_mixer():
    block = Block(RunningSum(), 8, 6, 0, torch.Generator().manual_seed(0))
    rows = torch.randn(1, 2, 5, 8, generator=torch.Generator().manual_seed(1))
    x = rows + rows.cumsum(dim=2)
    expected = x + F.gelu(F.layer_norm(x, (8,)) @ block.up.weight[0]) @ block.down.weight[0]
    torch.testing.assert_close(block(Stream(rows), None, Pass()).values, expected)
