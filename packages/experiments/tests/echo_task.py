"""A user's task: say the token that came `back` places earlier."""

from types import SimpleNamespace

import numpy as np

from dfa_experiments import Task


def draw(rng, back, length, rows=48, soft=False):
    tokens = rng.integers(4, size=(rows, length))
    positions = np.tile(np.arange(back, length), (rows, 1))
    targets = tokens[:, : length - back]
    return SimpleNamespace(
        tokens=tokens,
        lengths=np.full(rows, length),
        positions=positions,
        targets=0.1 + 0.6 * np.eye(4)[targets] if soft else targets,
    )


def make(seed, back=1, length=8):
    rng = np.random.default_rng(seed)
    return Task(
        vocab_size=4,
        num_classes=4,
        train=draw(rng, back, length),
        validation=draw(rng, back, length),
        tests={"long": draw(rng, back, 2 * length, rows=200)},
        baselines={"zeros": lambda data: 0 * data.targets},
    )


def soft(seed):
    rng = np.random.default_rng(seed)
    return Task(
        vocab_size=4,
        num_classes=4,
        train=lambda epoch: draw(np.random.default_rng([seed, epoch]), 1, 8, soft=True),
        validation=draw(rng, 1, 8, soft=True),
        baselines={"even": lambda data: np.full(data.targets.shape, 0.25)},
        metrics={"peak": lambda data, probabilities: probabilities.max(-1).mean()},
    )
