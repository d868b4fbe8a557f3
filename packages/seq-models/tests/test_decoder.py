"""The decoder with any mixers, and a user's mixer alone and in a group."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from kernel_fixtures import fused_group, take_the_gpu_path, train_epochs
from seq_fixtures import CLASSES, SMALL, VOCAB, echo_data, shake, tensors
from seq_models import (
    Cache,
    ModelError,
    Run,
    Stage,
    build_model,
    evaluate,
    load_model,
    runs_to_fill,
    save_model,
    seeded,
    train,
)
from seq_models._ops.backend import record_backends
from seq_models._training.fused import GraphReplay
from simulated_cuda import simulate_cuda

TOKENS, POSITIONS, _ = tensors(echo_data(3))
STAGE = Stage(
    echo_data(20, longest=14, queries=3), echo_data(6, seed=1, longest=14, queries=3), max_epochs=2
)
RUNS = [Run(seed=seed, learning_rate=rate) for seed, rate in ((0, 1e-2), (1, 3e-3), (2, 1e-2))]


def decoder(mixers, seed=None, **settings):
    sizes = {"vocab_size": VOCAB, "num_classes": CLASSES, "width": 8, "heads": 2, "mlp_width": 8}
    return build_model("decoder", mixers=mixers, seed=seed, **sizes | settings)


class Mean(nn.Module):
    """A linear map of the running mean. The others add one difficulty each."""

    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, x):
        return self.linear(x).cumsum(1) / torch.arange(1, x.shape[1] + 1)[:, None]


class Stateful(Mean):
    """Dropout, tied and unused weights, and buffers that are random, changed and reassigned."""

    def __init__(self, width):
        super().__init__(width)
        self.dropout = nn.Dropout(0.3)
        self.tied, self.unused = nn.Linear(width, width), nn.Linear(2, 2)
        self.tied.weight = self.linear.weight
        self.register_buffer("signs", torch.randn(width).sign(), persistent=False)
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(width))

    def forward(self, x):
        out = super().forward(self.dropout(self.tied(x) * self.mean.exp())) * self.signs
        if self.training:
            self.calls += 1
            self.mean = 0.9 * self.mean + 0.1 * x.detach().mean(dim=(0, 1))
        return F.dropout(out, 0.1, self.training)


class Branching(Stateful):
    def forward(self, x):
        out = super().forward(x)
        return out if x.abs().max() < 1e6 else 0 * out


class Noisy(Mean):
    def forward(self, x):
        return super().forward(x) + self.training * torch.randn_like(x)


class PythonsNoise(Mean):
    def forward(self, x):
        return super().forward(x) * (1 + self.training * random.random())


class Unregistered(Mean):
    def __init__(self, width):
        super().__init__(width)
        self.projection = torch.randn(width, width)

    def forward(self, x):
        return super().forward(x @ self.projection)


class NumpySum(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return torch.from_numpy(x.detach().numpy().cumsum(1))

    @staticmethod
    def backward(ctx, gradient):
        return gradient.flip(1).cumsum(1).flip(1)


class Kernel(Mean):
    def forward(self, x):
        return NumpySum.apply(self.linear(x))


class Gru(nn.GRU):
    def __init__(self, width):
        super().__init__(width, width, batch_first=True)

    def forward(self, x):
        return super().forward(x)[0]


BACKENDS = {Mean: "vmap", Stateful: "vmap"}
BACKENDS |= dict.fromkeys((Branching, Noisy, PythonsNoise, Unregistered, Kernel, Gru), "loop")


def assert_alike(a, b, tolerance=1e-4):
    close = {"rtol": tolerance, "atol": tolerance}
    np.testing.assert_allclose(a.stages[0].losses, b.stages[0].losses, **close)
    torch.testing.assert_close(
        dict(a.model.named_buffers()), dict(b.model.named_buffers()), **close
    )
    torch.testing.assert_close(a.model(TOKENS), b.model(TOKENS), rtol=0, atol=20 * tolerance)


@pytest.mark.parametrize(
    ("name", "mixer"),
    [("transformer-52k", "attention"), ("mamba2", "mamba2"), ("deltanet", "deltanet")],
)
def test_a_named_model_is_a_decoder_of_one_mixer(name, mixer):
    sizes = {"vocab_size": VOCAB, "num_classes": CLASSES, "seed": 4}
    model = build_model("decoder", mixers=[mixer], repeats=2, **sizes)
    assert torch.equal(model(TOKENS), build_model(name, **sizes)(TOKENS))


def test_a_users_mixer_sits_in_a_pre_norm_block():
    model = shake(decoder([Mean], repeats=2))

    def norm(x, layer):
        return F.layer_norm(x, (8,), layer.weight[0], layer.bias[0])

    def dense(x, layer):
        return x @ layer.weight[0] + layer.bias[0]

    x = model.embedding[0][TOKENS]
    for block in model.blocks:
        x = x + block.own.module(norm(x, block.own.norm))
        x = x + dense(F.gelu(dense(norm(x, block.norm), block.up)), block.down)
    torch.testing.assert_close(model(TOKENS), dense(norm(x, model.norm), model.head))
    torch.testing.assert_close(model.hidden_states(TOKENS)[:, -1], x)


def test_a_group_takes_the_steps_of_plain_adamw():
    data = STAGE.train
    stage = replace(STAGE, max_epochs=4)
    results = train(partial(decoder, [Mean, "attention"]), [stage], RUNS, batch_size=20)
    tokens, positions, targets = tensors(data)
    for run, result in zip(RUNS, results, strict=True):
        model, losses = decoder([Mean, "attention"], run.seed), []
        optimizer = torch.optim.AdamW(model.parameters(), run.learning_rate, weight_decay=0)
        for _ in range(4):
            loss = F.cross_entropy(model(tokens, positions).mT, targets, ignore_index=-1)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            losses.append(loss.item())
        np.testing.assert_allclose(result.stages[0].losses, losses, rtol=1e-4)


@pytest.mark.parametrize("mixer", BACKENDS)
def test_a_run_is_the_same_alone_and_in_a_group_and_the_backend_says_how(mixer):
    make, before = partial(decoder, [mixer, "attention", Mean], dropout=0.1), random.getstate()
    results = train(make, [STAGE], RUNS, batch_size=8)
    assert random.getstate() == before
    assert_alike(results[1], *train(make, [STAGE], RUNS[1:2], batch_size=8))
    assert results[1].backend[f"mixer {mixer.__name__}"] == BACKENDS[mixer]
    assert results[1].backend["mixer Mean"] == "vmap"


def test_the_loop_and_vmap_give_the_same_dropout_and_buffers():
    mapped, looped = (
        train(partial(decoder, [mixer]), [replace(STAGE, max_epochs=1)], RUNS, batch_size=8)[2]
        for mixer in (Stateful, Branching)
    )
    assert_alike(mapped, looped)
    module = mapped.model.blocks[0].own.module
    assert module.calls == 3 and module.mean.abs().min() > 0


def test_dropout_has_its_rate_and_differs_between_steps_and_runs():
    seen = []

    class Ones(Mean):
        def forward(self, x):
            if self.training and torch.is_grad_enabled() and x.sum().item():
                seen.append(F.dropout(torch.ones(200, 50), 0.25))
            return super().forward(x)

    train(partial(decoder, [Ones]), [STAGE], RUNS[:2])
    masks = torch.stack(seen).flatten(1)
    assert masks.unique().tolist() == pytest.approx([0, 4 / 3])
    torch.testing.assert_close(masks.mean(1), torch.ones(len(masks)), atol=0.03, rtol=0)
    assert len(masks) >= 4 and (masks[-4:].corrcoef() - torch.eye(4)).abs().max() < 0.05


@pytest.mark.parametrize("mixer", [Stateful, Noisy])
def test_a_run_resumes_and_loads_into_a_new_model(mixer, tmp_path):
    def stop(now):
        if now.steps_done > 8:
            raise KeyboardInterrupt

    make = partial(decoder, [mixer, "deltanet"])
    runs = [replace(run, checkpoint=tmp_path / str(run.seed)) for run in RUNS[:2]]
    with pytest.raises(KeyboardInterrupt):
        train(make, [STAGE], runs, batch_size=8, progress=stop)
    _, resumed = train(make, [STAGE], runs, batch_size=8)
    assert_alike(resumed, train(make, [STAGE], RUNS[:2], batch_size=8)[1], 1e-6)
    assert torch.equal(load_model(tmp_path / "1", into=make(1))(TOKENS), resumed.model(TOKENS))
    with pytest.raises(ModelError, match=f"mixer {mixer.__name__}.*into=model"):
        load_model(tmp_path / "1")


@pytest.mark.parametrize(("mixer", "step"), [(Stateful, "cuda-graph"), (Branching, "eager")])
def test_a_simulated_graph_replays_a_mapped_mixer_bit_for_bit(monkeypatch, mixer, step):
    simulate_cuda(monkeypatch)
    take_the_gpu_path(monkeypatch, verdict=False)
    monkeypatch.setitem(SMALL, "own", ("decoder", {"mixers": [mixer, "attention"], "width": 8}))
    eager, replayed = (fused_group("own", "cpu") for _ in range(2))
    replayed._replay = GraphReplay(torch.device("cuda"))
    with record_backends() as used:
        found = train_epochs(replayed, 1)
    assert used["step"] == step
    torch.testing.assert_close(found, train_epochs(eager, 1), rtol=0, atol=0)


def test_a_mixer_that_keeps_more_gets_a_smaller_group():
    class Square(Mean):
        def forward(self, x):
            return (x @ x.mT).tril().tanh() @ super().forward(x)

    small, square = (
        runs_to_fill(decoder([mixer]), batch_size=24, length=1000, device="cpu")
        for mixer in (Mean, Square)
    )
    assert 1 < square < 2**31 / (4 * 24 * 1000 * 1000) < small


def test_a_hybrid_of_built_in_mixers_loads_from_its_file_alone(tmp_path):
    model = shake(decoder(["mamba2", "conv-attention"], repeats=2, negative=True, unit_keys=True))
    save_model(model, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert loaded.config == model.config and torch.equal(loaded(TOKENS), model(TOKENS))


def test_the_seed_decides_a_users_weights_and_a_run_lends_its_own():
    def weights(seed=None):
        return [block.own.module.linear.weight for block in decoder([Mean] * 2, seed).blocks]

    before = torch.get_rng_state()
    assert not torch.equal(*weights(1)) and not torch.equal(weights(1)[0], weights(2)[0])
    assert torch.equal(weights()[0], weights(0)[0]) and torch.equal(before, torch.get_rng_state())
    with seeded(5):
        assert torch.equal(weights()[0], weights(5)[0])
    still = [Run(seed=seed, learning_rate=0) for seed in (1, 2)]
    for result in train(lambda _: decoder(["attention"]), [STAGE], still):
        assert torch.equal(
            result.model.embedding, decoder(["attention"], result.run.seed).embedding
        )


def test_a_hybrid_reads_in_pieces_and_runs_free():
    model, cache = shake(decoder([Stateful, "attention", "deltanet"], position="learned")), Cache()
    pieces = [model(piece, cache=cache) for piece in TOKENS.split([2, 1, 27], dim=1)]
    torch.testing.assert_close(torch.cat(pieces, 1), model.eval()(TOKENS), atol=1e-4, rtol=1e-4)
    assert evaluate(model, STAGE.validation, free_running=True).predictions.max() < CLASSES
    with pytest.raises(ModelError, match="no state of fixed size"):
        decoder([Mean]).start(1)


@pytest.mark.parametrize("mixers", [["attention", Mean], [Mean, "attention", "conv-attention"]])
def test_a_hybrid_gives_the_weights_of_its_attention_layers(mixers):
    model = shake(decoder(mixers))
    whole = model.attention_weights(TOKENS)
    assert whole.shape == (3, len(mixers) - 1, 2, 30, 30)
    at = POSITIONS[:, None, None, :, None]
    expected = whole.take_along_dim(at.clamp(min=0), dim=3) * (at >= 0)
    torch.testing.assert_close(model.attention_weights(TOKENS, POSITIONS), expected)


def test_a_head_that_is_knocked_out_is_one_whose_values_are_zero():
    model, silent = (shake(decoder([Mean, "attention"], repeats=2)) for _ in range(2))
    knocked = model.without_heads([(1, 0)])
    assert torch.equal(model(TOKENS), silent(TOKENS))
    for parameter in silent.blocks[3].attention.value.parameters():
        parameter.detach()[..., :4] = 0
    torch.testing.assert_close(knocked(TOKENS), silent(TOKENS))
    assert not torch.allclose(knocked(TOKENS), model(TOKENS), atol=1e-2)
    with pytest.raises(ModelError, match="2 attention layers of 2 heads"):
        model.without_heads([(2, 0)])


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda self, x: x[:, -1], r"mixer Broken must return the shape it is given.*returned \["),
        (lambda self, x: (x, None), "mixer Broken must return .* a tuple"),
        (lambda self, x: x.long(), "mixer Broken must return .* torch.int64"),
        (lambda self, x: x.log(), "mixer Broken returned NaN"),
        (lambda self, x: x.flip(1), "not causal"),
        (lambda self, x: x - x.mean(0), "not causal"),
    ],
)
def test_a_broken_mixer_is_refused_by_name(forward, message):
    broken = type("Broken", (Mean,), {"forward": forward})
    with pytest.raises(ModelError, match=message):
        train(partial(decoder, ["attention", broken]), [STAGE], RUNS)


def test_a_mixer_that_turns_to_nan_fails_its_run_alone_and_is_named():
    class Late(Stateful):
        def forward(self, x):
            return super().forward(x) + (self.signs[0] * self.calls + 2).sqrt()

    def make(seed):
        model = decoder([Late], seed)
        model.blocks[0].own.module.signs[0] = 1 - 2 * seed
        return model

    sound, failed = train(make, [STAGE], RUNS[:2], batch_size=8)
    assert sound.failure is None and "Late" in failed.failure


@pytest.mark.parametrize(
    ("mixers", "settings", "message"),
    [
        ([], {}, "must be a list"),
        ("attention", {}, "must be a list"),
        (["atention"], {}, "Choose from: attention"),
        ([Mean(8)], {}, "type Mean. Each block needs"),
        ([nn.Linear], {}, "Linear.* must take the width"),
        ([lambda width: None], {}, "must make a module"),
        ([Mean, "attention"], {"layers": 3}, "Give repeats"),
        ([Mean], {"repeats": 0}, "repeats must be"),
        ([Mean, "attention"], {"negative": True}, "None of the mixers .* negative"),
        ([Mean], {"position": "rope"}, "None of the mixers .* position"),
        (["attention"], {"width": 10}, "multiple of 4"),
    ],
)
def test_bad_mixers_and_settings_are_refused(mixers, settings, message):
    with pytest.raises(ModelError, match=message):
        decoder(mixers, **settings)
