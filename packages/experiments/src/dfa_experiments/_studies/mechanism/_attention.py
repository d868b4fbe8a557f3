"""Whether a head looks up what followed the query's (state, action) pair earlier in the prompt."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dfa_experiments._api.run import Run
from icl_data import TrajectorySet

if TYPE_CHECKING:
    from seq_models import Transformer

_SAMPLES = 20
# A convolution or an earlier layer can carry the next state a few tokens on.
_OFFSETS = (1, 2, 3)


def record_attention(
    run: Run, model: "Transformer", validation: TrajectorySet, test: TrajectorySet
) -> None:
    """The head, and the token after the pair that it reads, are chosen on validation."""
    own = partial(_weights, model)
    shares = [_masses(own, validation, offset).trace(axis1=2, axis2=3) for offset in _OFFSETS]
    index, layer, head = np.unravel_index(np.argmax(shares), np.shape(shares))
    offset = _OFFSETS[index]
    masses, even = _masses(own, test, offset)[layer, head], _masses(_even, test, offset)
    run.record("attention on the pair", masses.trace() / masses.sum(), percent=True)
    run.record("even attention", even.trace() / even.sum(), percent=True)
    run.record("layer", layer + 1)
    run.record("tokens after the pair", offset)
    name = f"Layer {layer + 1}, head {head + 1}"
    run.matrix(
        f"{name}: attention by pair",
        (masses / np.maximum(masses.sum(axis=1, keepdims=True), 1e-12))[:-1, :-1],
        x=f"pair that ends {offset} before the attended token (state * actions + action)",
        y="the query's pair",
    )
    run.matrix(
        f"{name}: one prompt", _weights(model, test, 0)[layer, head], x="token", y="query step"
    )


def _masses(
    weights: Callable[[TrajectorySet, int], NDArray[np.float32]], data: TrajectorySet, offset: int
) -> NDArray[np.float64]:
    """[..., pairs + 1, pairs + 1]: from the query's pair to the pair before the key.

    The last column holds the keys that follow no pair.
    """
    states, actions = data.task.num_states, data.task.num_actions
    masses = []
    for row in range(min(_SAMPLES, len(data))):
        tokens = data.tokens[row, : data.lengths[row]]
        action = tokens - data.vocabulary.num_states
        is_action = (action >= 0) & (action < actions)
        pair = np.where(is_action, np.roll(tokens, 1) * actions + action, states * actions)
        one_hot = np.eye(states * actions + 1, dtype=np.float32)
        keys = np.concatenate([np.full(offset, states * actions), pair[:-offset]])
        masses.append(one_hot[pair[data.positions[row]]].T @ weights(data, row) @ one_hot[keys])
    return np.asarray(np.sum(masses, axis=0, dtype=np.float64))


def _even(data: TrajectorySet, row: int) -> NDArray[np.float32]:
    """[query steps, tokens]: the same weight on every token so far."""
    visible = np.arange(data.lengths[row]) <= data.positions[row, :, None]
    return np.asarray(visible / visible.sum(axis=1, keepdims=True), np.float32)


def _weights(model: "Transformer", data: TrajectorySet, row: int) -> NDArray[np.float32]:
    """[layers, heads, query steps, tokens]."""
    import torch

    device = next(model.parameters()).device
    tokens = torch.tensor(data.tokens[None, row, : data.lengths[row]], device=device)
    positions = torch.tensor(data.positions[None, row], device=device)
    with torch.no_grad():
        return model.attention_weights(tokens, positions)[0].float().cpu().numpy()
