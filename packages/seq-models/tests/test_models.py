"""The architectures, against the same weights in torch's own layers."""

import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from seq_fixtures import CLASSES, OF_THE_PAPER, SMALL, VOCAB, echo_data, shaken, small, tensors
from seq_models import Cache, ModelError, Transformer, build_model, check_causal


def count(model):
    return sum(parameter.numel() for parameter in model.parameters())


@pytest.mark.parametrize(
    ("name", "expected"),
    [("transformer-52k", 51_717), ("lstm-68k", 67_712), ("lstm-531k", 530_944)],
)
def test_presets_have_the_papers_parameter_counts(name, expected):
    assert count(build_model(name, vocab_size=13, num_classes=5)) == expected


def test_the_rnn_matches_the_small_lstm_and_conv_attention_is_the_smallest():
    assert round(count(build_model("rnn-68k", vocab_size=13, num_classes=5)), -3) == 68_000
    assert round(count(build_model("conv-attention", vocab_size=13, num_classes=5)), -3) == 27_000


def test_every_lstm_of_table_2_has_its_count():
    table = {32: (9024, 17472), 64: (34432, 67712), 128: (134400, 266496), 256: (530944, 1057280)}
    for width, counts in table.items():
        for layers, expected in enumerate(counts, start=1):
            model = build_model(
                "lstm-68k", vocab_size=13, num_classes=5, width=width, layers=layers
            )
            assert count(model) == expected


def textbook_transformer(config, w, tokens):
    """Section 3.1 of the paper, RoPE as complex numbers. Gives logits and attention weights."""

    def norm(x, name):
        return F.layer_norm(x, (config.width,), w[f"{name}.weight"], w[f"{name}.bias"])

    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    def heads(x, name):
        x = linear(x, name)
        if config.conv_width:
            taps = w[f"{name}.convolution.weight"].flip(0).T[:, None]
            x = F.conv1d(F.pad(x.mT, (config.conv_width - 1, 0)), taps, groups=config.width).mT
        return x.unflatten(-1, (config.heads, -1)).transpose(1, 2)

    def rope(x):
        half = x.shape[-1] // 2
        angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(half).double() / half)
        turned = torch.complex(x[..., :half], x[..., half:]) * torch.exp(1j * angles)
        return torch.cat([turned.real, turned.imag], dim=-1)

    x, length, looks = w["embedding"][tokens], tokens.shape[1], []
    if config.position == "learned":
        x = x + w["position_embedding"][:length]
    future = torch.full((length, length), -torch.inf).triu(1)
    for block in (f"blocks.{n}" for n in range(config.layers)):
        normed = norm(x, f"{block}.attention.norm")
        q, k, v = (heads(normed, f"{block}.attention.{n}") for n in ("query", "key", "value"))
        if config.position == "rope":
            q, k = rope(q), rope(k)
        looks.append((q @ k.mT / q.shape[-1] ** 0.5 + future).softmax(dim=-1))
        x = x + linear((looks[-1] @ v).transpose(1, 2).flatten(2), f"{block}.attention.output")
        x = x + linear(F.gelu(linear(norm(x, f"{block}.norm"), f"{block}.up")), f"{block}.down")
    return linear(norm(x, "norm"), "head"), torch.stack(looks, dim=1)


def textbook_recurrent(config, w, tokens):
    kind = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}[config.cell]
    layers = kind(config.width, config.width, config.layers, batch_first=True).double()
    own = {name: w[f"layers.{name[-1]}.{name[:-3]}"] for name, _ in layers.named_parameters()}
    return torch.func.functional_call(layers, own, w["embedding"][tokens])[0] @ w["head.weight"]


def weights_in_double(model):
    return {name: p[0].detach().double().requires_grad_() for name, p in model.named_parameters()}


@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("kind", OF_THE_PAPER)
def test_logits_and_every_gradient_equal_the_textbook_model(kind, scored):
    model = shaken(kind)
    tokens, positions, _ = tensors(echo_data(5, longest=63))
    w = weights_in_double(model)
    if isinstance(model, Transformer):
        expected, _ = textbook_transformer(model.config, w, tokens)
    else:
        expected = textbook_recurrent(model.config, w, tokens)
    if scored:
        expected = expected[torch.arange(5)[:, None], positions] * (positions >= 0)[..., None]
    found = model(tokens, positions if scored else None)
    torch.testing.assert_close(found.double(), expected, atol=2e-4, rtol=1e-4)
    found.sin().mean().backward()
    expected.sin().mean().backward()
    for name, parameter in model.named_parameters():
        torch.testing.assert_close(parameter.grad[0].double(), w[name].grad, atol=5e-5, rtol=2e-3)


@pytest.mark.parametrize("kind", ["rope", "learned", "conv"])
def test_attention_weights_equal_the_textbook_models(kind):
    model = shaken(kind)
    tokens, positions, _ = tensors(echo_data(3))
    _, expected = textbook_transformer(model.config, weights_in_double(model), tokens)
    torch.testing.assert_close(model.attention_weights(tokens), expected.float())
    for row, found in enumerate(model.attention_weights(tokens, positions)):
        rows = expected[row][:, :, positions[row]] * (positions[row] >= 0)[:, None]
        torch.testing.assert_close(found, rows.float())


@pytest.mark.parametrize("kind", SMALL)
def test_reading_in_pieces_with_a_cache_equals_reading_at_once(kind):
    model, cache = shaken(kind), Cache()
    tokens, _, _ = tensors(echo_data(3))
    pieces = [model(piece, cache=cache) for piece in tokens.split([2, 1, 9, 1, 17], dim=1)]
    torch.testing.assert_close(torch.cat(pieces, dim=1), model(tokens), atol=1e-4, rtol=1e-4)
    assert cache.length == 30
    with pytest.raises(ModelError, match="new Cache"):
        model(tokens[:2], cache=cache)


@pytest.mark.parametrize("kind", SMALL)
def test_models_are_causal(kind):
    assert check_causal(shaken(kind), vocab_size=VOCAB) is None


@pytest.mark.parametrize("kind", ["rope", "conv", "lstm", "mamba2", "deltaproduct", "ngram"])
def test_float64_and_torch_func_take_the_plain_path(kind):
    model = shaken(kind)
    tokens, _, _ = tensors(echo_data(8))
    parameters = dict(model.named_parameters())
    found = torch.func.grad(lambda p: torch.func.functional_call(model, p, tokens).mean())(
        parameters
    )
    model.double()(tokens).mean().backward()
    for name, parameter in model.named_parameters():
        torch.testing.assert_close(found[name], parameter.grad.float(), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("kind", ["learned", "conv", "lstm"])
def test_the_seed_alone_decides_the_weights(kind):
    before = torch.get_rng_state(), random.getstate()
    first, again, other = (small(kind, seed).state_dict() for seed in (3, np.int64(3), 4))
    torch.testing.assert_close(first, again, rtol=0, atol=0)
    assert not torch.equal(first["embedding"], other["embedding"])
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == random.getstate()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("transformer", {}, "Choose from: transformer-52k"),
        ("lstm-68k", {"heads": 2}, "Unknown recurrent setting 'heads'"),
        ("transformer-52k", {"width": 12}, "multiple of 8"),
        ("transformer-52k", {"layers": 0}, "layers must be"),
        ("transformer-52k", {"width": 64.0}, "width must be an integer"),
        ("transformer-52k", {"position": "alibi"}, "rope, learned, none"),
        ("rnn-68k", {"dropout": 1}, "dropout must be"),
        ("rnn-68k", {"seed": -1}, "seed must be"),
    ],
)
def test_bad_settings_are_refused_by_name(name, settings, message):
    with pytest.raises(ModelError, match=message):
        build_model(name, vocab_size=VOCAB, num_classes=CLASSES, **settings)


@pytest.mark.parametrize(
    ("tokens", "positions", "message"),
    [
        ([[0, VOCAB]], None, "tokens holds 7"),
        ([[0, -1]], None, "tokens holds -1"),
        ([0, 1], None, r"\[batch, length\]"),
        ([[0.0]], None, "must be integers"),
        ([[0, 1]], [[2]], "positions holds 2"),
        ([[0, 1]], [[0], [1]], "2 rows"),
        ([[0] * 9], None, "Raise max_length"),
    ],
)
def test_bad_arguments_are_refused(tokens, positions, message):
    with pytest.raises(ModelError, match=message):
        small("learned", max_length=8)(torch.tensor(tokens), positions and torch.tensor(positions))


def test_the_shared_init_gives_tokens_one_common_vector_and_leaves_the_blocks_alone():
    sizes = {"vocab_size": 200, "num_classes": 5, "width": 256, "position": "learned"}
    paper, shared = (
        weights_in_double(build_model("transformer-52k", **sizes, **init))
        for init in ({}, {"init": "shared"})
    )
    tokens, common = shared["embedding"], shared["embedding"].mean(dim=0)
    spreads = [common, tokens - common, shared["position_embedding"], 50 * paper["embedding"]]
    assert [part.std().item() for part in spreads] == pytest.approx([1] * 4, abs=0.15)
    assert paper["embedding"].mean(dim=0).std() < 0.002
    assert all(torch.equal(paper[name], shared[name]) for name in paper if "embedding" not in name)
    with pytest.raises(ModelError, match="init"):
        build_model("transformer-52k", **sizes, init="xavier")
