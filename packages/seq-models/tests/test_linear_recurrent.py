"""Mamba-2, DeltaNet, DeltaProduct and n-gram heads, against models written from their formulas."""

import json
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from kernel_fixtures import take_the_gpu_path
from seq_fixtures import CLASSES, VOCAB, assert_same_result, echo_data, shake, tensors
from seq_models import (
    Cache,
    LinearRecurrent,
    ModelError,
    Run,
    Stage,
    build_model,
    check_causal,
    load_model,
    save_model,
    train,
)
from seq_models._ops.backend import record_backends
from seq_models._ops.parity import relative_error

AWKWARD = {"width": 15, "heads": 3, "head_size": 6, "mlp_width": 10}
KINDS = {
    "mamba2": ("mamba2", AWKWARD),
    "negative-mamba2": ("mamba2", {"width": 16, "heads": 2, "negative": True, "conv_width": 0}),
    "unit-mamba2": ("mamba2", AWKWARD | {"unit_keys": True}),
    "deltanet": ("deltanet", {"width": 16, "heads": 1, "conv_width": 2}),
    "deltaproduct": ("deltaproduct", AWKWARD | {"householders": 3, "negative": True, "gate": True}),
    "long-convolution": ("deltanet", {"width": 16, "heads": 1, "conv_width": 5, "layers": 1}),
    "ngrams": ("deltanet", {"width": 16, "heads": 1, "ngram_heads": 3}),
    "late-ngrams": ("mamba2", AWKWARD | {"layers": 3, "ngram_heads": 2, "ngram_block": 1}),
    "attention-ngrams": ("conv-attention", {"width": 16, "layers": 2, "ngram_heads": 2}),
    "gru": ("gru", {"width": 19}),
}
STEPPED = [
    "mamba2",
    "negative-mamba2",
    "unit-mamba2",
    "deltanet",
    "deltaproduct",
    "long-convolution",
]
LINEAR = [*STEPPED, "ngrams", "late-ngrams"]


def build(kind, seed=0, **settings):
    name, sizes = KINDS[kind]
    return build_model(name, vocab_size=VOCAB, num_classes=CLASSES, seed=seed, **sizes | settings)


def textbook_memory(config, w, x):
    """One sequence x [T, C], with a transition matrix for every write."""
    heads, size, writes = config.heads, config.head_size, config.householders
    x = F.layer_norm(x, (config.width,), w["norm.weight"], w["norm.bias"])
    qkv = x @ w["qkv.weight"]
    if config.conv_width:
        taps = w["convolution.weight"].flip(0).T[:, None]
        qkv = F.conv1d(F.pad(qkv.T, (config.conv_width - 1, 0)), taps, groups=len(taps)).T
    qkv = F.silu(qkv).view(len(x), heads, -1, size, 1)
    units = qkv / (qkv.square().sum(3, keepdim=True) + 1e-6).sqrt()
    units = qkv if config.mixer == "mamba2" and not config.unit_keys else units
    gates = (x @ w["gates.weight"] + w["gates.bias"]).view(len(x), heads, -1, 1, 1)
    state, reads = x.new_zeros(heads, size, size), []
    for t in range(len(x)):
        if config.gate:
            step = F.softplus(gates[t, :, -1] + w["decay.bias"][:, None, None])
            a = (-step * w["decay.log_rate"].exp()[:, None, None]).exp()
            state = state * (2 * a - 1 if config.mixer == "mamba2" and config.negative else a)
        for n in range(writes):
            k, v = units[t, :, 1 + n], qkv[t, :, 1 + writes + n]
            if config.mixer == "mamba2":
                state = state + step * k @ v.mT
            else:
                beta = gates[t, :, n].sigmoid() * (2 if config.negative else 1)
                state = (torch.eye(size) - beta * k @ k.mT) @ state + beta * k @ v.mT
        read = state.mT @ units[t, :, 0]
        reads.append((read / (read.square().mean(1, keepdim=True) + 1e-5).sqrt()).flatten())
    return (torch.stack(reads) * w["gain"]) @ w["output.weight"] + w["output.bias"]


def textbook_ngrams(config, w, x, word):
    x, rows = F.layer_norm(x, (config.width,)), []
    for t in range(len(x)):
        found = [
            [j for j in range(n, t + 1) if word[j - n : j] == word[t + 1 - n : t + 1]]
            for n in range(1, config.ngram_heads + 1)
        ]
        means = torch.cat([x[after].sum(0) / max(1, len(after)) for after in found])
        rarities = x.new_tensor([1 / (1 + len(after)) for after in found])
        rows.append(means @ w["means.weight"] + rarities @ w["rarities.weight"])
    return torch.stack(rows)


def under(w, prefix):
    return {name.removeprefix(prefix): p for name, p in w.items() if name.startswith(prefix)}


def textbook(config, w, word):
    def dense(x, w, name):
        x = F.layer_norm(x, (config.width,), w["norm.weight"], w["norm.bias"])
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["embedding"][word]
    for n in range(config.layers):
        block = under(w, f"blocks.{n}.")
        if config.ngram_heads and config.ngram_block in (None, n):
            heads = textbook_ngrams(config, under(block, "mixers."), x, word)
            x = x + heads + textbook_memory(config, under(block, "mixers.main."), x)
        else:
            x = x + textbook_memory(config, under(block, "memory."), x)
        x = x + F.gelu(dense(x, block, "up")) @ block["down.weight"] + block["down.bias"]
    return dense(x, w, "head")


@pytest.mark.parametrize("name", ["gru", "mamba2", "deltanet", "deltaproduct"])
def test_presets_are_the_size_of_the_papers_transformer(name):
    model = build_model(name, vocab_size=13, num_classes=5)
    assert sum(p.numel() for p in model.parameters()) == pytest.approx(51_717, rel=0.04)


@pytest.mark.parametrize("kind", LINEAR)
def test_logits_and_every_gradient_equal_the_textbook_model(kind):
    model = shake(build(kind))
    tokens, positions, _ = tensors(echo_data(2, longest=21, queries=5))
    w = {name: p[0].detach().double().requires_grad_() for name, p in model.named_parameters()}
    expected = torch.stack([textbook(model.config, w, word) for word in tokens.tolist()])
    torch.testing.assert_close(model(tokens).double(), expected, atol=2e-4, rtol=1e-4)
    expected = expected[torch.arange(2)[:, None], positions] * (positions >= 0)[..., None]
    model(tokens, positions).sin().mean().backward()
    expected.sin().mean().backward()
    for name, parameter in model.named_parameters():
        torch.testing.assert_close(parameter.grad[0].double(), w[name].grad, atol=5e-5, rtol=2e-3)


@pytest.mark.parametrize("kind", [*LINEAR, "attention-ngrams"])
def test_reading_in_pieces_with_a_cache_equals_reading_at_once(kind):
    model, cache = shake(build(kind)), Cache()
    tokens, _, _ = tensors(echo_data(3))
    pieces = [model(piece, cache=cache) for piece in tokens.split([2, 1, 9, 1, 17], dim=1)]
    torch.testing.assert_close(torch.cat(pieces, dim=1), model(tokens), atol=1e-4, rtol=1e-4)
    assert check_causal(model, vocab_size=VOCAB, length=20) is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_comes_back_whole(kind, tmp_path):
    model = shake(build(kind))
    tokens, _, _ = tensors(echo_data(2))
    save_model(model, tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    assert loaded.config == type(model.config)(**json.loads(json.dumps(asdict(model.config))))
    assert torch.equal(loaded(tokens), model(tokens))


@pytest.mark.parametrize("kind", [*STEPPED, "gru"])
def test_steps_give_the_logits_of_the_whole_call_and_leave_earlier_states_alone(kind):
    model = shake(build(kind, dropout=0.5))
    tokens, _, _ = tensors(echo_data(3))
    tokens[:, :2] = torch.tensor([5, 1])
    states = [model.start(3, prefix=[5, 1])]
    for column in tokens[:, 2:].T:
        states.append(model.step(states[-1], column))
    found = torch.stack([model.output(state) for state in states], dim=1)
    torch.testing.assert_close(found, model.eval()(tokens)[:, 1:], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(model.step(states[3], tokens[:, 5]), states[4], rtol=0, atol=0)


def test_a_bad_step_is_refused():
    model = build("mamba2")
    with pytest.raises(ModelError, match=r"model.start\(3\)"):
        model.step(model.start(2), torch.zeros(3, dtype=torch.int64))
    with pytest.raises(ModelError, match="one token for each sequence"):
        model.step(model.start(2), torch.zeros(2, 1, dtype=torch.int64))
    with pytest.raises(ModelError, match="tokens holds 7"):
        model.start(2, prefix=[VOCAB])
    with pytest.raises(ModelError, match=r"such as \[2\]"):
        model.start(2, prefix=2)
    with pytest.raises(ModelError, match="each token of prefix"):
        model.start(2, prefix="ab")
    with pytest.raises(ModelError, match="no state of fixed size"):
        build("ngrams").start(1)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("mamba2", {"householders": 2}, "settings of deltanet and deltaproduct"),
        ("mamba2", {"gate": False}, "Mamba-2 has a gate"),
        ("deltanet", {"unit_keys": False}, "for mamba2 alone"),
        ("deltanet", {"head_size": 100_000}, "The state is too large"),
        ("deltanet", {"negative": "yes"}, "negative must be True or False"),
        ("deltanet", {"mixer": "gla"}, "mamba2, delta"),
        ("deltaproduct", {"householders": 0}, "householders must be"),
        ("deltaproduct", {"position": "rope"}, "Unknown linear-recurrent setting"),
        ("transformer-52k", {"ngram_heads": (1, 2, 3)}, "write ngram_heads=3"),
        ("conv-attention", {"ngram_heads": 2, "ngram_block": 1}, "numbered from 0 to 0"),
        ("gru", {"ngram_heads": 2}, "Unknown recurrent setting"),
    ],
)
def test_bad_settings_are_refused_by_name(name, settings, message):
    with pytest.raises(ModelError, match=message):
        build_model(name, vocab_size=VOCAB, num_classes=CLASSES, **settings)


@pytest.mark.parametrize("kind", ["deltaproduct", "late-ngrams"])
def test_a_resumed_run_has_the_bits_of_one_that_never_stopped(kind, tmp_path):
    def stop(now):
        if now.steps_done == 3:
            raise KeyboardInterrupt

    make, stages = (
        partial(build, kind, dropout=0.1),
        [Stage(echo_data(30), echo_data(4), max_epochs=2)],
    )
    runs = [Run(checkpoint=tmp_path)]
    with pytest.raises(KeyboardInterrupt):
        train(make, stages, runs, progress=stop)
    assert_same_result(*train(make, stages, runs), *train(make, stages))


@pytest.mark.parametrize("kind", ["mamba2", "deltaproduct", "ngrams"])
@pytest.mark.parametrize("how", ["autocast", "cast"])
def test_in_bf16_a_model_keeps_its_kernel_and_stays_near_float32(kind, how):
    model, cache = build(kind), Cache()
    tokens, _, _ = tensors(echo_data(3))
    expected = model(tokens)
    if how == "cast":
        model.bfloat16()
    with torch.autocast("cpu", enabled=how == "autocast"), record_backends() as used:
        found = model(tokens)
        pieces = [model(piece, cache=cache) for piece in tokens.split([20, 1, 9], dim=1)]
    found.float().sum().backward()
    assert used["matrix_state"] == "numba" and found.dtype == torch.bfloat16
    assert all(p.grad.isfinite().all() for p in model.parameters())
    assert relative_error([found, torch.cat(pieces, dim=1)], [expected, expected]) < 0.1


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize(
    ("name", "settings"),
    [("mamba2", {"ngram_heads": 3}), ("deltaproduct", {"householders": 4, "gate": True})],
)
def test_what_training_keeps_is_linear_in_length_and_within_the_estimate(
    monkeypatch, name, settings, on_gpu
):
    if on_gpu:
        take_the_gpu_path(monkeypatch, verdict=False)
    model = build_model(name, vocab_size=VOCAB, num_classes=CLASSES, **settings)

    def floats_a_token(length):
        kept = {}

        def keep(x):
            kept[x.untyped_storage().data_ptr()] = x.untyped_storage()
            return x.detach()

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x):
            model(torch.arange(length)[None] % VOCAB)
        return sum(storage.nbytes() for storage in kept.values()) / 4 / length

    short, long = floats_a_token(96), floats_a_token(960)
    estimate = model._floats_per_token(960, training=True)
    assert long <= short
    assert estimate / 4 < long < estimate


def test_the_stored_sample_gives_the_logits_that_it_gave():
    samples = Path(__file__).parent / "samples"
    expected = json.loads((samples / "linear-recurrent-v1.json").read_text())
    model = load_model(samples / "linear-recurrent-v1.safetensors")
    found = model(torch.tensor([expected["tokens"]]))[0, -1]
    torch.testing.assert_close(found, torch.tensor(expected["last logits"]))


def test_a_released_mamba2_stays_the_variant_with_unit_keys(tmp_path):
    file = Path(__file__).parent / "samples" / "mamba2-run-v1" / "model.safetensors"
    stored, tokens = load_model(file), tensors(echo_data(2))[0]
    assert stored.config.unit_keys is True

    def new(**settings):
        return LinearRecurrent(replace(stored.config, **settings))

    assert torch.equal(load_model(file, into=new(unit_keys=None))(tokens), stored(tokens))
    with pytest.raises(ModelError, match="has unit_keys=True"):
        load_model(file, into=new(unit_keys=False))
    published = new(unit_keys=None)
    published.load_state_dict(stored.state_dict())
    assert not torch.allclose(published(tokens), stored(tokens), atol=1e-3)
    save_model(published, tmp_path / "new")
    assert torch.equal(load_model(tmp_path / "new")(tokens), published(tokens))
