"""A trained model of seq-models gives up its automaton through its start state and step."""

import itertools
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from lstar_extract import RecurrentModule, extract
from seq_models import Run, Stage, build_model, train

START = 2
LINEAR = {"heads": 2, "conv_width": 0, "negative": True}


def parity(count, length, seed):
    bits = np.random.default_rng(seed).integers(2, size=(count, length))
    return SimpleNamespace(
        tokens=np.pad(bits, ((0, 0), (1, 0)), constant_values=START),
        lengths=np.full(count, length + 1),
        positions=np.tile(np.arange(length + 1), (count, 1)),
        targets=np.pad(bits, ((0, 0), (1, 0))).cumsum(axis=1) % 2,
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        pytest.param("gru", {}, marks=pytest.mark.slow),
        pytest.param("mamba2", LINEAR, marks=pytest.mark.slow),
        pytest.param("deltanet", LINEAR, marks=pytest.mark.slow),
        ("deltaproduct", LINEAR),
    ],
)
def test_whitebox_finds_parity_in_a_model_that_learned_it(name, settings):
    def make(seed):
        sizes = {"vocab_size": 3, "num_classes": 2, "width": 16, "layers": 1}
        return build_model(name, seed=seed, **sizes, **settings)

    stages = [
        Stage(parity(320, length, 0), parity(64, length, 1), max_epochs=10) for length in (4, 20)
    ]
    (trained,) = train(make, stages, [Run(learning_rate=2e-2)], batch_size=32)
    model = trained.model
    start = partial(model.start, prefix=[START])
    adapter = RecurrentModule(model, "01", start=start, step=model.step, output=model.output)

    automaton = extract(adapter, "01", method="whitebox", max_states=4, max_queries=300).automaton

    words = [word for n in range(7) for word in itertools.product("01", repeat=n)]
    assert automaton.num_states == 2
    assert [automaton.accepts(word) for word in words] == [word.count("1") % 2 for word in words]
