"""The GPU's groups on a simulated card: runs that leave, fresh data, and injected faults."""

import warnings
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from seq_fixtures import assert_same_result, echo_data, small
from seq_models import Recurrent, Run, Stage, evaluate, train
from seq_models._training import group, grouping
from seq_models._training.curriculum import Curriculum
from seq_models._training.fused import FusedGroup
from seq_models._training.loop import Loop
from seq_models._training.trainer import start
from simulated_cuda import SimulatedGraph, card, train_on_a_simulated_card

MAKE = partial(small, "rnn", layers=1)
TRAIN, VALIDATION = echo_data(48, longest=12, queries=3), echo_data(9, 1, longest=12, queries=3)
STAGE = Stage(TRAIN, VALIDATION, max_epochs=3)
RUNS = [Run(seed=seed, learning_rate=rate) for seed, rate in enumerate([0.05, 1e-4, 2e-4, 3e-4])]


@pytest.fixture(autouse=True)
def sizes(monkeypatch):
    """The size of every group that is made."""
    train_on_a_simulated_card(monkeypatch)
    made, construct = [], FusedGroup.__init__

    def counted(self, states, *arguments, **options):
        made.append(len(states))
        construct(self, states, *arguments, **options)

    monkeypatch.setattr(FusedGroup, "__init__", counted)
    return made


def assert_alike(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        torch.testing.assert_close(ours.model.state_dict(), theirs.model.state_dict())
        for a, b in zip(ours.stages, theirs.stages, strict=True):
            for curve in ("losses", "validation_losses", "validation_accuracies"):
                np.testing.assert_allclose(getattr(a, curve), getattr(b, curve), rtol=1e-4)


def test_a_group_is_validated_in_one_pass_with_each_runs_own_scores(monkeypatch):
    passes, logits = [], Recurrent._logits

    def noted(self, tokens, *arguments):
        if not torch.is_grad_enabled() and tokens.shape[1] == len(VALIDATION.tokens):
            passes.append(len(tokens))
        return logits(self, tokens, *arguments)

    monkeypatch.setattr(Recurrent, "_logits", noted)
    diverging = Run(learning_rate=1e38)
    failed, *results = train(MAKE, [STAGE], [diverging, *RUNS])
    assert failed.failed and passes == [5, 5, 5]
    for result in results:
        history, alone = result.stages[0], evaluate(result.model, VALIDATION)
        assert history.validation_accuracies[history.best_epoch] == alone.accuracy
        assert history.validation_losses[history.best_epoch] == pytest.approx(alone.loss, rel=1e-5)


@pytest.mark.parametrize(("cost", "groups"), [(100, [4]), (1, [4, 3])])
def test_a_run_that_ends_is_frozen_until_a_new_group_pays(monkeypatch, sizes, cost, groups):
    monkeypatch.setattr(FusedGroup, "regroup_steps", cost)
    stage, ended = replace(STAGE, max_epochs=8, threshold=0.9), []

    def finished(results):
        ended.append(sorted(results))
        for result in results.values():
            result.model.double()  # it is the caller's now

    results = train(MAKE, [stage], RUNS, finished=finished)
    assert ended == [[0], [1, 2, 3]] and len(results[0].stages[0].validation_losses) <= 5
    assert sizes == groups and card.captures == len(groups)
    for result in results:
        result.model.float()
    assert_alike(results, [train(MAKE, [stage], [run])[0] for run in RUNS])


def test_fresh_data_reuses_the_graph_unless_it_is_wider(monkeypatch, sizes):
    shapes = [(16, 3), (14, 3), (12, 2), (14, 3), (20, 3), (16, 3)]
    stage = Stage(lambda epoch: echo_data(48, epoch, *shapes[epoch]), VALIDATION, max_epochs=6)
    found = train(MAKE, [stage], RUNS[:2])
    assert len(sizes) == card.captures == 2
    monkeypatch.setattr(FusedGroup, "load", lambda *_: False)
    assert_alike(found, train(MAKE, [stage], RUNS[:2]))


def run_out_of_memory(monkeypatch, where, above):
    """In groups of more than so many runs. A step fails after it has moved the parameters."""
    update, logits, updates = group.adamw, Recurrent._logits, []

    def adamw(state, *arguments):
        update(state, *arguments)
        updates.append(None)
        now = "capture" if SimulatedGraph.capturing else "step"
        if now == where and len(state.parameters) > above:
            raise torch.OutOfMemoryError("injected")

    def validating(self, tokens, *arguments):
        later = bool(updates) and card.current.replays > 1  # the second validation
        if where == "validation" and later and len(tokens) > above:
            raise torch.OutOfMemoryError("injected")
        return logits(self, tokens, *arguments)

    monkeypatch.setattr(group, "adamw", adamw)
    monkeypatch.setattr(Recurrent, "_logits", validating)


@pytest.mark.parametrize("where", ["step", "capture", "validation"])
def test_out_of_memory_halves_the_group_and_loses_nothing(monkeypatch, sizes, where):
    run_out_of_memory(monkeypatch, where, above=2)
    stages, seen = [STAGE, replace(STAGE, max_epochs=1)], []
    with pytest.warns(RuntimeWarning, match="group of 4 runs ran out"):
        found = train(MAKE, stages, RUNS, progress=seen.append)
    assert sizes == [4, 2, 2, 2, 2] and card.is_tidy
    assert all(result.backend["step"] == "cuda-graph" for result in found)
    done = [progress.steps_done for progress in seen]
    assert done == sorted(done) and done[-1] == seen[-1].most_steps == 4 * 8
    assert_alike(found, [*train(MAKE, stages, RUNS[:2]), *train(MAKE, stages, RUNS[2:])])


@pytest.mark.parametrize("where", ["step", "capture", "validation"])
def test_a_run_that_does_not_fit_alone_raises(monkeypatch, sizes, where):
    run_out_of_memory(monkeypatch, where, above=0)
    with warnings.catch_warnings(action="ignore"), pytest.raises(torch.OutOfMemoryError):
        train(MAKE, [STAGE], RUNS)
    assert sizes == [4, 2, 1] and card.is_tidy


def test_the_callers_own_lack_of_memory_is_not_taken_for_the_groups(sizes):
    def finished(results):
        raise torch.OutOfMemoryError("the caller's")

    with pytest.raises(torch.OutOfMemoryError, match="caller's"):
        train(MAKE, [STAGE], RUNS, finished=finished)
    assert sizes == [4]


@pytest.mark.parametrize("voids", [True, False])
def test_a_failed_capture_leaves_the_stream_and_the_optimizer_as_they_were(monkeypatch, voids):
    expected, update = train(MAKE, [STAGE], RUNS), group.adamw

    def adamw(state, *arguments):
        update(state, *arguments)
        if SimulatedGraph.capturing:
            raise RuntimeError(f"injected {state.steps.sum().item() if voids else ''}")

    monkeypatch.setattr(group, "adamw", adamw)
    with pytest.warns(RuntimeWarning, match="not permitted" if voids else "injected") as caught:
        found = train(MAKE, [STAGE], RUNS)
    assert len(caught) == 1 and card.is_tidy and found[0].backend["step"] == "eager"
    for ours, theirs in zip(found, expected, strict=True):
        assert_same_result(ours, theirs)


def test_groups_are_split_evenly_by_memory_and_by_width(monkeypatch):
    curriculum, cpu = Curriculum.of([STAGE], 24), torch.device("cpu")
    states = start(lambda seed: small("rnn" if seed else "rope"), [Run()] * 7, curriculum, cpu)
    states += start(MAKE, [Run()], curriculum, cpu)

    def split():
        return [len(team) for _, team in grouping.teams(states, cpu)]

    assert split() == [7, 1]
    with monkeypatch.context() as patch:
        patch.setattr(grouping, "_UNITS_OF_A_MULTIPROCESSOR", 8)  # 2 runs of width 24 fill it
        assert split() == [4, 3, 1]
    room = 3.5 * grouping._bytes_of_a_run(states[0].stack, states[0].model, 24, 12)
    monkeypatch.setattr(grouping, "usable_bytes", lambda device: int(room))
    assert split() == [3, 3, 1, 1]


@pytest.mark.parametrize("fused", [True, False])
def test_runs_with_different_data_and_budgets_share_a_group(monkeypatch, sizes, fused):
    def trained(cases):
        cpu = torch.device("cpu")
        states = [start(MAKE, [run], Curriculum.of([s], size), cpu)[0] for run, s, size in cases]
        Loop(states, {}).run(cpu, "float32")
        return [SimpleNamespace(model=state.model, stages=state.histories) for state in states]

    other = Stage(echo_data(17, 5, 20, 4), echo_data(5, 6, 16, 2), max_steps=9, validate_every=3)
    cases = [(RUNS[0], STAGE, 24), (replace(RUNS[0], weight_decay=1), other, 5)]
    monkeypatch.setattr(grouping, "fuses", lambda *_: fused)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    together = trained(cases)
    assert sizes == [2] * fused and [len(it.stages[0].losses) for it in together] == [6, 9]
    assert_alike(together, [*trained(cases[:1]), *trained(cases[1:])])
