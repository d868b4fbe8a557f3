"""The trainer: against an ordinary loop, across groups, and through a curriculum."""

import gc
import weakref
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from seq_fixtures import SMALL, assert_same_result, echo_data, small, tensors, users_model
from seq_models import ModelError, Run, Stage, evaluate, train
from seq_models._training import grouping
from seq_models._training.curriculum import Curriculum
from seq_models._training.fused import FusedGroup
from seq_models._training.trainer import start

TRAIN, VALIDATION = echo_data(62), echo_data(16, seed=1)
STAGE = Stage(TRAIN, VALIDATION, max_epochs=2)
CURRICULUM = Curriculum.of([STAGE], 24)
RUNS = [
    Run(seed=1, learning_rate=1e-2, weight_decay=0.5, clip_norm=0.1),
    Run(seed=2, learning_rate=3e-3, clip_norm=None),
]


@pytest.fixture(autouse=True)
def several_shards(monkeypatch):
    monkeypatch.setattr("seq_models._training.sharded._SHARD_TOKENS", 0)


@pytest.fixture
def fused(monkeypatch):
    """Switches to the GPU's step, on the CPU."""

    def switch():
        monkeypatch.setattr(grouping, "fuses", lambda model, device: True)

    return switch


def ordinary_losses(model, run, stages):
    """torch's own AdamW and clipping, one epoch of each stage, in the trainer's order."""
    losses = []
    for index, stage in enumerate(stages):
        optimizer = torch.optim.AdamW(
            model.parameters(), run.learning_rate, weight_decay=run.weight_decay
        )
        for rows in Curriculum.of(stages, 24).lessons[index].sampler.draw(run.seed, 0)[0]:
            tokens, positions, targets = (t[rows[rows >= 0]] for t in tensors(stage.train))
            loss = F.cross_entropy(model(tokens, positions).mT, targets, ignore_index=-1)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), run.clip_norm or torch.inf)
            optimizer.step()
            losses.append(loss.item())
    return losses


@pytest.mark.parametrize("step", ["sharded", "fused", "unfused"])
@pytest.mark.parametrize("kind", ["rope", "conv", "lstm", "rnn"])
def test_each_run_follows_an_ordinary_loop_with_a_fresh_optimizer_for_each_stage(kind, step, fused):
    def make(seed):
        return torch.nn.Sequential(small(kind, seed)) if step == "unfused" else small(kind, seed)

    if step == "fused":
        fused()
    stages = [replace(STAGE, max_epochs=1), Stage(echo_data(50, 2, 70), VALIDATION, max_epochs=1)]
    for run, result in zip(RUNS, train(make, stages, RUNS), strict=True):
        found = np.concatenate([history.losses for history in result.stages])
        expected = ordinary_losses(small(kind, run.seed), run, stages)
        np.testing.assert_allclose(found, expected, rtol=2e-4)


@pytest.mark.parametrize("kind", SMALL)
def test_a_fused_run_equals_the_run_alone_with_dropout(kind, fused):
    make = partial(small, kind, dropout=0.2)
    (alone,) = train(make, [STAGE], RUNS[1:])
    fused()
    _, together = train(make, [STAGE], RUNS)
    np.testing.assert_allclose(together.stages[0].losses, alone.stages[0].losses, rtol=2e-4)


@pytest.mark.parametrize("kind", ["rope", "conv", "lstm"])
def test_on_the_cpu_neither_group_mates_nor_threads_change_a_bit(kind):
    make, threads = partial(small, kind, dropout=0.1 * (kind == "lstm")), torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        (alone,) = train(make, [STAGE], RUNS[1:])
        torch.set_num_threads(3)
        _, together = train(make, [STAGE], RUNS)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    assert_same_result(alone, together)


@pytest.mark.parametrize("step", ["sharded", "fused"])
def test_a_run_that_diverges_is_marked_and_leaves_the_others_alone(step, fused):
    if step == "fused":
        fused()
    make, seen = partial(small, "rope"), []
    runs = [Run(learning_rate=1e30), RUNS[0]]
    bad, good = train(make, [STAGE, STAGE], runs, progress=seen.append)
    (alone,) = train(make, [STAGE, STAGE], RUNS[:1])
    assert bad.failed and "stages[0]" in bad.failure and not good.failed
    assert len(bad.stages) == 1 and np.isfinite(bad.stages[0].losses).all()
    torch.testing.assert_close(bad.model.state_dict(), make(0).state_dict())
    np.testing.assert_allclose(good.stages[1].losses, alone.stages[1].losses, rtol=1e-3)
    assert [p.steps_done for p in seen] == sorted(p.steps_done for p in seen)


def test_each_run_ends_its_stage_at_the_threshold_and_progress_follows():
    stages = [replace(STAGE, max_epochs=12, threshold=0.9), replace(STAGE, max_epochs=1)]
    runs, seen = [Run(learning_rate=3e-2), Run(learning_rate=0)], []
    quick, idle = train(partial(small, "rnn"), stages, runs, progress=seen.append)
    accuracies = quick.stages[0].validation_accuracies
    assert accuracies[-1] >= 0.9 > accuracies[:-1].max()
    assert len(accuracies) < len(idle.stages[0].validation_accuracies) == 12
    assert len(quick.stages[1].losses) == quick.stages[1].steps_per_epoch == 3
    assert (seen[0].steps_done, seen[0].most_steps) == (0, 2 * 13 * 3)
    assert seen[-1].steps_done == seen[-1].most_steps == 3 * (len(accuracies) + 1 + 13)
    assert quick.backend == {"recurrence": "numba", "adamw": "numba"}


def test_the_best_epoch_is_kept_and_starts_the_next_stage():
    # Learning the training data makes the model worse on these targets.
    contrary = replace(TRAIN, targets=np.where(TRAIN.targets < 0, -1, (TRAIN.targets + 1) % 4))
    first, runs = Stage(TRAIN, contrary, max_epochs=5), [Run(learning_rate=1e-2)]
    (result,) = train(partial(small, "rnn"), [first], runs, batch_size=62)
    history = result.stages[0]
    assert history.best_epoch < 4
    assert evaluate(result.model, contrary).accuracy == history.validation_accuracies.max()
    (longer,) = train(partial(small, "rnn"), [first, STAGE], runs, batch_size=62)
    before = evaluate(result.model, TRAIN)
    assert longer.stages[1].losses[0] == pytest.approx(before.loss, rel=1e-5)
    assert longer.stages[1].accuracies[0] == pytest.approx(before.accuracy)


def test_an_epoch_visits_each_row_once_in_an_order_of_its_own():
    sampler = CURRICULUM.lessons[0].sampler
    orders = [sampler.draw(seed, epoch)[0].ravel() for seed, epoch in [(0, 0), (0, 1), (1, 0)]]
    assert all(sorted(order[:62]) == list(range(62)) for order in orders)
    assert len({order.tobytes() for order in orders}) == 3


def test_a_bf16_step_stays_near_float32_and_its_group_frees_itself():
    cpu, logs = torch.device("cpu"), []
    for precision in ("float32", "bf16"):
        states = start(partial(small, "deep-conv"), RUNS, CURRICULUM, cpu)
        group = FusedGroup(states, cpu, precision)
        logs.append(np.stack([span.curves[0] for span in group.advance(None).values()]))
    assert 0 < np.abs(logs[0] - logs[1]).max() < 0.05
    gc.disable()
    try:
        alive = weakref.ref(group)
        del group
        assert alive() is None
    finally:
        gc.enable()


SHARED = users_model()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"make_model": SHARED}, "function from a seed"),
        ({"make_model": lambda seed: None}, "must return an nn.Module"),
        ({"make_model": lambda seed: SHARED, "runs": RUNS}, "share parameters"),
        ({"stages": []}, "one or more Stage"),
        ({"runs": Run()}, "one or more Run"),
        ({"runs": [Run(checkpoint="a"), Run(checkpoint="b/../a")]}, "Two runs"),
        ({"batch_size": 0}, "batch_size"),
        ({"device": "gpu"}, "Unknown device"),
        ({"device": "cuda:99"}, "no device"),
        ({"precision": "bf16"}, "needs CUDA"),
        (
            {"stages": [STAGE, Stage(TRAIN, replace(TRAIN, tokens=TRAIN.tokens + 1))]},
            r"stages\[1\].validation: tokens holds 7",
        ),
        ({"stages": [Stage(replace(TRAIN, targets=TRAIN.targets * 0 - 1), TRAIN)]}, "every target"),
    ],
)
def test_bad_calls_are_refused_before_any_step(arguments, message):
    seen = []
    usual = {"make_model": partial(small, "rnn"), "stages": [STAGE], "progress": seen.append}
    with pytest.raises(ModelError, match=message):
        train(**usual | arguments)
    assert not seen


@pytest.mark.parametrize(
    "settings",
    [{"learning_rate": float("nan")}, {"learning_rate": "1e-3"}, {"clip_norm": 0}, {"seed": 0.5}],
)
def test_bad_run_settings_are_refused_by_name(settings):
    with pytest.raises(ModelError, match=next(iter(settings))):
        Run(**settings)


def test_a_threshold_in_percent_is_refused():
    with pytest.raises(ModelError, match="from 0 to 1"):
        Stage(TRAIN, VALIDATION, threshold=99.5)
