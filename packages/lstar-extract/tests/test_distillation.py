import numpy as np
import pytest
import torch
from torch import nn

from adapter_models import words_up_to
from lstar_extract import ExtractionError, Head, Surrogate
from lstar_extract._regular.surrogate.network import CELLS, Network
from lstar_extract._regular.surrogate.training import AdamW, Distillation, Training, distil

WORDS = words_up_to(7, "01")
LAYERS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


def torch_states(cell, weights, rows):
    """The reference: torch's own layer, on one word at a time."""
    layer = LAYERS[cell](5, 5, device="meta")
    own = {
        "weight_ih_l0": weights["input"].T,
        "weight_hh_l0": weights["recurrent"].T,
        "bias_ih_l0": weights["input_bias"],
        "bias_hh_l0": weights["recurrent_bias"],
    }
    start = weights["origin"].tanh()[None].split(5, dim=1)
    outputs = []
    for row in rows:
        arguments = (weights["embedding"][row], start if cell == "lstm" else start[0])
        outputs.append(
            torch.func.functional_call(layer, own, arguments)[0][-1] if row else start[0][0]
        )
    states = torch.stack(outputs)
    if "projection" in weights:
        return states @ weights["projection"] + weights["projection_bias"]
    return states


@pytest.mark.parametrize("rows", [[[2, 0, 1, 1, 0], [1, 2, 2], [0, 1, 0], [2], []], [[]], [[1]]])
@pytest.mark.parametrize("size", [5, 7])
@pytest.mark.parametrize("cell", LAYERS)
def test_both_losses_have_the_gradients_of_torchs_layers(cell, size, rows):
    rng = np.random.default_rng(0)
    network = Network(CELLS[cell], 3, 5, None if size == 5 else size, rng)
    targets, weight = (rng.standard_normal((n, size), np.float32) for n in (len(rows), 3))
    head = Head(weight, np.array([0.1, 0, -0.3], np.float32), (0, 1, 2))
    training = Training(rows, targets, head, Distillation())
    places = np.arange(len(rows))

    weights = {name: torch.tensor(w, requires_grad=True) for name, w in network.weights.items()}
    states = torch_states(cell, weights, rows)
    classes = torch.tensor((targets @ weight.T + head.bias).argmax(axis=1))
    logits = states @ torch.tensor(weight).T + torch.tensor(head.bias)
    losses = {
        training.label_slope: nn.functional.cross_entropy(logits, classes),
        training.distance_slope: (states - torch.tensor(targets)).abs().sum(dim=1).mean(),
    }
    words = training._words(places)
    np.testing.assert_allclose(network.represent(network.read(*words)), states.detach(), atol=1e-5)
    for slope, loss in losses.items():
        parts = torch.autograd.grad(
            loss, list(weights.values()), retain_graph=True, materialize_grads=True
        )
        found = network.gradient(*words, lambda states, slope=slope: slope(places, states))
        np.testing.assert_allclose(found, torch.cat([part.ravel() for part in parts]), atol=1e-5)


def test_the_optimizer_follows_torchs():
    values, *gradients = np.random.default_rng(0).standard_normal((20, 6), np.float32)
    reference = nn.Parameter(torch.tensor(values))
    ours, theirs = AdamW(values, 0.1), torch.optim.AdamW([reference], 0.1)
    for gradient in gradients:
        reference.grad = torch.tensor(gradient)
        theirs.step()
        ours.step(gradient)
    np.testing.assert_allclose(values, reference.detach(), atol=1e-5)


def teacher(scale=0.9):
    """A model of "no 00" whose representation also holds the last symbol, which labels ignore."""
    texts = ["".join(word) for word in WORDS]
    features = np.array([["00" not in text, text.endswith("1")] for text in texts])
    vectors = np.tile(np.where(features, scale, -scale), 8).astype(np.float32)
    weight = np.outer([-1, 1], [0.5, 0] * 8).astype(np.float32)
    labels = ["no" if "00" in text else "yes" for text in texts]
    return vectors, Head(weight, np.zeros(2, np.float32), ("no", "yes")), labels


def train(vectors, head, seed=0, keep_going=lambda: True, **options):
    settings = Distillation(**{"epochs": 30, "batch_size": 16} | options)
    return distil("01", WORDS, vectors, head, settings, seed=seed, keep_going=keep_going)


@pytest.mark.parametrize("cell", LAYERS)
def test_each_cell_learns_the_labels_and_steps_to_them(cell):
    vectors, head, labels = teacher()
    frozen = head.weight.copy()
    surrogate = train(vectors, head, cell=cell)
    assert surrogate(WORDS) == labels
    assert np.array_equal(surrogate.head().weight, frozen)
    states = np.tile(surrogate.start_state(), (128, 1))
    for column in zip(*WORDS[-128:], strict=True):
        states = surrogate.step(states, column)
    assert surrogate.label_states(states) == labels[-128:]


@pytest.mark.parametrize("scale", [0.9, 2.0])
def test_alignment_reaches_the_representation_even_outside_the_range_of_tanh(scale):
    vectors, head, _ = teacher(scale)
    aligned, plain = (
        np.abs(train(vectors, head, align=align, settle=None).represent(WORDS) - vectors).mean()
        for align in (True, False)
    )
    assert aligned < 0.1 * scale < 0.5 * scale < plain


@pytest.mark.parametrize(("align", "size", "updates"), [(True, 1, 1020), (False, 100, 6)])
def test_an_epoch_is_one_pass_for_each_loss(align, size, updates):
    vectors, head, _ = teacher()
    calls = []
    train(vectors, head, 0, lambda: not calls.append(1), align=align, batch_size=size, epochs=2)
    assert len(calls) == updates


@pytest.mark.parametrize(("rare", "expected"), [(40, 40), (2, 20)])
def test_only_a_rare_label_is_repeated(rare, expected):
    targets = np.repeat([[1.0, 0.0], [0.0, 1.0]], [100, rare], axis=0)
    training = Training(
        [[0]] * len(targets), targets, Head(np.eye(2), np.zeros(2), (False, True)), Distillation()
    )
    places = np.concatenate(list(training._batches(np.random.default_rng(0))))
    assert ((places < 100).sum(), (places >= 100).sum()) == (100, expected)


def test_a_training_cut_short_keeps_the_best_whole_epoch():
    vectors, head, _ = teacher()
    answers = iter([True] * 75 + [False])
    cut = train(vectors, head, keep_going=answers.__next__)
    assert np.array_equal(cut.represent(WORDS), train(vectors, head, epochs=2).represent(WORDS))


def test_alpha_weighs_alignment_against_the_labels():
    vectors, head, _ = teacher()
    strong, weak = (
        np.abs(train(vectors, head, alpha=alpha, epochs=8).represent(WORDS) - vectors).mean()
        for alpha in (1, 1e-3)
    )
    assert strong < weak / 2


def test_the_seed_decides_the_network():
    vectors, head, _ = teacher()
    one, same, other = (train(vectors, head, s, epochs=1).represent(WORDS) for s in (0, 0, 1))
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize(
    "options", [{"cell": "cnn"}, {"alpha": 0}, {"batch_size": 0}, {"align": "no"}, {"width": 1.5}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(ExtractionError, match=next(iter(options))):
        Surrogate(**options)
