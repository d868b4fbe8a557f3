"""Hidden states layer by layer."""

import pytest
import torch
from torch.nn import functional as F

from seq_fixtures import SMALL, echo_data, shaken, tensors
from seq_models import Recurrent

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
