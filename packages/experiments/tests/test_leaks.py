"""Nothing that a test holds may reach training, and no model may read its answers."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from dfa_experiments._planning.resolve import resolve
from dfa_experiments._studies.compare._other_task import TestedSettings as Compared
from dfa_experiments._tasks.source import seen_in_training
from experiments_command import experiments

READS_AHEAD = """
from torch import nn
from seq_models import TokenModel

class Late(nn.Module):
    def __init__(self, start):
        super().__init__()
        self.start = start

    def forward(self, x):
        later = x.roll(-1, 1).clone()
        later[:, : self.start] = 0
        return x + later

class Normed(nn.BatchNorm1d):
    def forward(self, x):
        return super().forward(x.mT).mT

def make(vocab_size, num_classes, start=None):
    block = Normed(4) if start is None else Late(start)
    return TokenModel(block, width=4, vocab_size=vocab_size, num_classes=num_classes)
"""


@pytest.fixture(autouse=True)
def echo():
    shutil.copy(Path(__file__).with_name("echo_task.py"), "echo.py")


def task_of(values):
    settings = resolve(Compared, values)
    return settings.tested(settings._tasks()[-1])


def automata(*parts):
    return {(int((t[0] >= 0).sum()), *t[t >= 0].tolist()) for part in parts for t in part.tables}


@pytest.mark.parametrize("fresh", [False, True])
def test_a_curriculum_holds_none_of_the_tasks_held_out_automata(fresh):
    short = {"task.demo_steps": 2, "task.query_steps": 2, "task.fresh": fresh}
    settings = resolve(Compared, {"task": "3S3A", "curriculum": "3S3A+2S2A"} | short)
    (stage, task), drawn = settings._tasks(), settings._sources()[0].make()
    held_out = automata(task.validation, task.tests[""])
    assert len(automata(drawn.data.train) & held_out) > 100
    for train in [stage.train(0), stage.train(1)] if fresh else [stage.train]:
        assert len(train) == 6000 and not automata(train, stage.validation) & held_out
    assert task is settings._sources()[-1].make()


def test_a_curriculum_holds_no_renamed_test_automaton_if_the_task_holds_none():
    sizes = {"train_samples": 300, "validation_samples": 30, "test_samples": 30}
    values = {"task": "3S3A", "curriculum": "3S3A+2S2A", "task.disjoint": "renaming"}
    settings = resolve(Compared, values | sizes)
    stage, task = settings._tasks()
    assert task.tests[""].is_renamed(settings._sources()[0].make().train).any()
    assert not task.tests[""].is_renamed(stage.train).any()


@pytest.mark.parametrize("length", [7, 40, 300])
def test_a_test_length_scores_that_length_alone(length):
    test = task_of({"task": "parity", "test.length": length, "test_samples": 5}).tests[""]
    assert set(test.positions[test.positions >= 0]) == {length}


def test_a_shorter_test_does_not_replay_the_training_rows():
    Path("echo.py").write_text(Path("echo.py").read_text().replace("rows=48", "rows=400"))
    trained = task_of({"task": "echo.py:make", "task.length": 16})
    longer = {"task": "echo.py:make", "task.length": 16, "test.length": 32}
    with_the_seed = task_of({"task": "echo.py:make", "task.length": 4}).tests["long"]
    text = trained.train.tokens.tobytes()
    assert all(row.tobytes() in text for row in with_the_seed.tokens)
    shorter = task_of(longer | {"test.length": 4}).tests["long"]
    assert np.mean([row.tobytes() in text for row in shorter.tokens]) < 0.2  # chance: 0.09
    # The seed may decide the rule too, so it stays where nothing is replayed.
    kept = task_of({"task": "echo.py:make", "task.length": 32}).tests["long"]
    assert np.array_equal(task_of(longer).tests["long"].tokens, kept.tokens)


def test_the_share_of_test_rows_in_training_is_counted_over_the_epochs():
    task = task_of({"task": "parity", "task.growth": 0, "train_samples": 10})
    second = task.train(1)
    assert [seen_in_training(task, second, epochs) for epochs in (1, 2)] == [0, 1]


@pytest.mark.parametrize(
    "settings",
    [["task.length=8"], ["model.start=64", "task.length=40"], ["model.start=64", "test.length=40"]],
    ids=["batch norm", "late", "late in another test"],
)
def test_a_model_that_reads_ahead_is_refused(settings):
    Path("ahead.py").write_text(READS_AHEAD)
    command = "run", "icl-compare", "task=echo.py:make", "model=ahead.py:make", "--dry-run"
    assert "not causal" in experiments(*command, *settings, code=2)


@pytest.mark.parametrize("option", ["head_size", "heads", "mlp_width", "conv_width"])
def test_a_model_that_would_exhaust_memory_is_refused_by_a_dry_run(option):
    size = 100_000 if option == "head_size" else 10**8
    command = "run", "icl-compare", "model=deltanet", f"model.{option}={size}", "--dry-run"
    assert "Cannot train" in experiments(*command, code=2)
