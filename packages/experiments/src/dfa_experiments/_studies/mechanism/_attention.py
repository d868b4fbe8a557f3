"""Whether a head looks up what followed the query's (state, action) pair earlier in the prompt."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dfa_experiments._api.run import Run
from dfa_experiments._base.errors import ExperimentError
from icl_data import TrajectorySet

if TYPE_CHECKING:
    from seq_models import Decoder

_SAMPLES = 20
# A convolution or an earlier layer can carry the next state a few tokens on.
_OFFSETS = (1, 2, 3)
_PICTURED_TOKENS = 61

FOLLOWED, PAIR = "on what followed", "on the pair"
PLACES = {FOLLOWED: (1, 2), "on the next state": (1,), "on the next action": (2,), PAIR: (-1, 0)}
"""By how many tokens each lies after the action of an earlier occurrence of the query's pair."""


def attention_shares(
    model: "Decoder | None", data: TrajectorySet
) -> dict[str, NDArray[np.float64]]:
    """[prompts, heads of all layers] for each of `PLACES`. None stands for even attention.

    Only steps whose pair occurred before count. A token that is in one occurrence and follows
    another counts as following.
    """
    found: dict[str, list[NDArray[np.float64]]] = {place: [] for place in PLACES}
    for row in range(len(data)):
        earlier = _earlier(data, row)
        if not (steps := earlier.any(axis=1)).any():
            continue
        weights = _even(data, row) if model is None else _weights(model, data, row)
        weights = weights.reshape(-1, *earlier.shape)[:, steps]
        masks = {
            place: np.any([np.roll(earlier[steps], offset, axis=1) for offset in offsets], axis=0)
            for place, offsets in PLACES.items()
        }
        masks[PAIR] &= ~masks[FOLLOWED]
        for place, mask in masks.items():
            found[place].append((weights * mask).sum(axis=2).mean(axis=1))
    if not found[PAIR]:
        raise ExperimentError("No state and action recurs in these prompts. Make them longer.")
    return {place: np.array(rows, np.float64) for place, rows in found.items()}


def record_picture(
    run: Run, model: "Decoder", data: TrajectorySet, head: tuple[int, int], name: str
) -> None:
    """The first prompt's query, and those of its steps whose pair occurs earlier within it."""
    tokens = [data.vocabulary.names[token] for token in data.tokens[0, : data.lengths[0]]]
    positions = data.positions[0]
    window = slice(positions[0] - 1, positions[0] - 1 + _PICTURED_TOKENS)
    steps = _earlier(data, 0)[:, window].any(axis=1) & (positions < window.stop)
    if steps.any():
        run.matrix(
            f"The best head ({name}) on the start of one query. A row is a step whose state and "
            "action occurred before; the rest of its attention is on the demonstrations.",
            _weights(model, data, 0)[head][steps, window],
            x="attended token",
            y="state, action and right answer",
            columns=tokens[window],
            rows=[f"{tokens[at - 1]} {tokens[at]} → {tokens[at + 1]}" for at in positions[steps]],
        )


def _earlier(data: TrajectorySet, row: int) -> NDArray[np.bool_]:
    """[query steps, tokens]: the actions before each step that have its state and action."""
    tokens, at = data.tokens[row, : data.lengths[row]], data.positions[row, :, None]
    same = (tokens == tokens[at]) & (np.roll(tokens, 1) == tokens[at - 1])
    return np.asarray(same & (np.arange(len(tokens)) < at))


def record_attention(
    run: Run, model: "Decoder", validation: TrajectorySet, test: TrajectorySet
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


def _weights(model: "Decoder", data: TrajectorySet, row: int) -> NDArray[np.float32]:
    """[layers, heads, query steps, tokens]."""
    import torch

    device = next(model.parameters()).device
    tokens = torch.tensor(data.tokens[None, row, : data.lengths[row]], device=device)
    positions = torch.tensor(data.positions[None, row], device=device)
    with torch.no_grad():
        return model.attention_weights(tokens, positions)[0].float().cpu().numpy()
