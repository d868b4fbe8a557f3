"""Schedules, budgets in steps, fresh data and logs."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.nn import functional as F

from seq_fixtures import assert_same_result, echo_data, small, tensors, users_model
from seq_models import ModelError, Run, Stage, evaluate, train
from seq_models._training import grouping
from seq_models._training.curriculum import Curriculum, rates

TRAIN, VALIDATION = echo_data(62), echo_data(16, seed=1)
STEPS = Stage(TRAIN, VALIDATION, max_steps=11, validate_every=4)  # an epoch has 3 steps
FRESH = replace(STEPS, train=lambda epoch: echo_data(62, seed=10 + epoch, longest=26 + 2 * epoch))


class Killed(Exception):
    pass


def kill_at(step):
    def progress(now):
        if now.steps_done >= step:
            raise Killed

    return progress


def peer(shape, optimizer, warmup, total):
    if shape == "one-cycle":
        peak, rise = optimizer.defaults["lr"], warmup / total or 0.3
        return torch.optim.lr_scheduler.OneCycleLR(
            optimizer, peak, total, pct_start=rise, cycle_momentum=False
        )
    from transformers import get_scheduler

    name = "constant_with_warmup" if shape == "constant" else shape
    return get_scheduler(name, optimizer, warmup, total)


@pytest.mark.parametrize("warmup", [0, 7])
@pytest.mark.parametrize("shape", ["constant", "linear", "cosine", "one-cycle"])
def test_rates_are_those_of_torch_and_transformers(shape, warmup):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.3)
    scheduler, expected = peer(shape, optimizer, warmup, 50), []
    for _ in range(50):
        expected.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    run = Run(schedule=shape, learning_rate=0.3, warmup_steps=warmup)
    assert [*rates(run, 0, 20, 50), *rates(run, 20, 30, 50)] == pytest.approx(expected)


@pytest.mark.parametrize("step", ["sharded", "fused", "unfused"])
def test_unlike_schedules_on_fresh_data_follow_an_ordinary_loop(step, monkeypatch):
    def make(seed):
        return torch.nn.Sequential(small("rnn", seed)) if step == "unfused" else small("rnn", seed)

    if step == "fused":
        monkeypatch.setattr(grouping, "fuses", lambda model, device: True)
    runs = [
        Run(seed=1, learning_rate=0.03, schedule="cosine", warmup_steps=2, clip_norm=None),
        Run(seed=2, learning_rate=0.02, schedule="one-cycle", clip_norm=None),
    ]
    sampler = Curriculum.of([FRESH], 24).lessons[0].sampler
    for run, result in zip(runs, train(make, [FRESH], runs), strict=True):
        model, losses = small("rnn", run.seed), []
        optimizer = torch.optim.AdamW(model.parameters(), run.learning_rate, weight_decay=0)
        scheduler = peer(run.schedule, optimizer, run.warmup_steps, 11)
        for epoch, batch in (divmod(done, 3) for done in range(11)):
            rows = sampler.draw(run.seed, epoch)[0, batch]
            tokens, positions, targets = (t[rows[rows >= 0]] for t in tensors(FRESH.train(epoch)))
            loss = F.cross_entropy(model(tokens, positions).mT, targets, ignore_index=-1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            scheduler.step()
            losses.append(loss.item())
        history = result.stages[0]
        assert history.losses == pytest.approx(losses, rel=1e-3)
        assert history.validation_steps.tolist() == [4, 8, 11]
        last = evaluate(model, VALIDATION).loss
        assert history.validation_losses[-1] == pytest.approx(last, rel=1e-3)


@pytest.mark.parametrize("make", [partial(small, "rope", dropout=0.1), users_model])
@pytest.mark.parametrize("stage", [STEPS, FRESH])
def test_a_run_resumes_within_an_epoch_beside_one_that_is_behind(tmp_path, make, stage):
    runs = [Run(seed=seed, schedule="cosine", checkpoint=tmp_path / str(seed)) for seed in (0, 1)]
    whole = train(make, [stage], [replace(run, checkpoint=None) for run in runs])
    with pytest.raises(Killed):
        train(make, [stage], runs[:1], progress=kill_at(6))
    seen = []
    resumed = train(make, [stage], runs, progress=seen.append)
    assert (seen[0].steps_done, seen[-1].steps_done) == (4, 22)
    for ours, theirs in zip(resumed, whole, strict=True):
        assert_same_result(ours, theirs)


@pytest.mark.parametrize(
    ("stage", "run", "named"),
    [
        ({"max_steps": 12}, {}, "max_steps is 11, not 12"),
        ({"validate_every": None}, {}, "validate_every is 4, not the default"),
        ({"train": lambda epoch: TRAIN}, {}, "train data"),
        ({}, {"schedule": "cosine"}, "schedule is the default, not 'cosine'"),
        ({}, {"warmup_steps": 2}, "warmup_steps"),
    ],
)
def test_a_checkpoint_of_another_budget_or_schedule_is_refused(tmp_path, stage, run, named):
    make = partial(small, "rnn")
    train(make, [STEPS], [Run(checkpoint=tmp_path)])
    with pytest.raises(ModelError, match=named):
        train(make, [replace(STEPS, **stage)], [Run(checkpoint=tmp_path, **run)])


@pytest.mark.parametrize(
    ("late", "message"),
    [
        (echo_data(5), r"train\(2\) has 5 rows"),
        (replace(TRAIN, tokens=TRAIN.tokens + 5), r"train\(2\): tokens holds 11"),
    ],
)
def test_later_fresh_data_is_checked_too(late, message):
    stage = replace(STEPS, train=lambda epoch: late if epoch == 2 else TRAIN)
    with pytest.raises(ModelError, match=message):
        train(partial(small, "rnn"), [stage])


def test_progress_gets_the_loss_of_each_step():
    seen = []
    (result,) = train(partial(small, "rnn"), [STEPS], progress=seen.append)
    losses = {now.steps_done: now.loss for now in seen}
    assert losses.pop(0) is None
    assert list(losses.values()) == pytest.approx(result.stages[0].losses)


def test_tensorboard_has_each_step_once_after_a_resume(tmp_path):
    call = partial(small, "rnn"), [STEPS, STEPS]
    run = Run(checkpoint=tmp_path / "run", tensorboard=tmp_path / "logs")
    with pytest.raises(Killed):
        train(*call, [run], progress=kill_at(17))
    (result,) = train(*call, [run])
    logs = EventAccumulator(str(tmp_path / "logs")).Reload()
    losses = np.concatenate([history.losses for history in result.stages])
    assert [(e.step, e.value) for e in logs.Scalars("train/loss")] == list(enumerate(losses, 1))
    assert [e.step for e in logs.Scalars("validation/accuracy")] == [4, 8, 11, 15, 19, 22]
