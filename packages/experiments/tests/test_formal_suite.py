"""The formal tasks and labelled words in studies, with models whose scores can be worked out."""

from pathlib import Path

import numpy as np
import pytest
import torch

from dfa_experiments import ExperimentError, Run
from dfa_experiments._planning.plan import make_plan
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._planning.studies import find_study
from dfa_experiments._studies.suite._published import published
from dfa_experiments._work.sequence_training import TrainedModel
from experiments_command import experiments, rows
from icl_data import FORMAL_TASKS
from seq_models import History

SUITE, COMPARE = find_study("formal-suite"), find_study("icl-compare")
NAMES = [name for part in FORMAL_TASKS.values() for name in part]


class Duplicates(torch.nn.Module):
    """Right on inputs of up to `longest` bits, and wrong at every position of longer ones."""

    def __init__(self, longest):
        super().__init__()
        self.longest = longest

    def forward(self, tokens):
        sizes = (tokens < 2).sum(1, keepdim=True)
        bits = tokens.gather(1, torch.arange(tokens.shape[1]) % sizes)
        return torch.eye(2)[bits ^ (sizes > self.longest)]


class Constant(torch.nn.Module):
    def forward(self, tokens):
        return torch.eye(2)[0 * tokens]


def measured(study, values, model):
    settings = resolve(study.settings, values)
    history = History(np.ones(4), np.ones(4), np.ones(1), np.ones(1), 4)
    run = Run(0, "cpu", Path(), {}, lambda *_: None)
    run.trained = lambda _: TrainedModel(model, settings._sources()[-1].make(), [history])
    study.measure(settings, run)
    return {name: metric.value for name, metric in run._result.metrics.items()}


def planned(*arguments, preset="quick"):
    return [run.entry.settings for run in make_plan(SUITE.name, arguments, preset, 1).runs]


@pytest.mark.parametrize("name", [*NAMES, "dyck-3"])
def test_every_task_passes_the_checks_of_icl_compare_by_its_name(name):
    (source,) = resolve(COMPARE.settings, {"task": name.upper()})._sources()
    assert source.check() > 40
    task = source.small().make()
    assert task.data.name == name
    assert task.train(0).tokens.tolist() == task.train(0).tokens.tolist()
    assert len({task.train(epoch).tokens.tobytes() for epoch in range(4)}) > 1


def test_the_accuracy_is_the_mean_over_the_test_lengths():
    values = {"task": "duplicate", "task.length": 10, "task.test_length": 90, "test_samples": 160}
    found = measured(SUITE, values | {"train_samples": 8, "validation_samples": 8}, Duplicates(30))
    assert found["accuracy"] == pytest.approx(20 / 80)  # Pooled tokens would give a tenth.
    assert (found["chance"], found["test rows seen in training"]) == (0.5, 0)


def test_a_part_gives_its_tasks_to_every_model_of_the_preset_or_to_those_named():
    runs = planned("task=regular,recall")
    cases = {(run["task"], run["model"]) for run in runs}
    assert {task for task, _ in cases} == {*FORMAL_TASKS["regular"], "flip-flop", "mqar"}
    assert len(runs) == 3 * len(cases) == 3 * 6 * 3
    named = planned("task=mqar", "model=gru", "lr=0.01", preset="paper")
    assert [(run["task.length"], run["task.pairs"]) for run in named][1:] == [
        (128, 8),
        (256, 16),
        (512, 64),
    ]
    assert {run["task"] for run in planned("model=gru", preset="paper")} == {*NAMES}


@pytest.mark.parametrize(
    ("values", "accuracy"),
    [
        ({"task": "reverse", "model": "lstm-68k"}, 0.609),
        ({"task": "reverse", "model": "lstm-68k", "task.test_length": 100}, None),
        ({"task": "reverse", "model": "gru"}, None),
        ({"task": "even-pairs"}, None),
        ({"task": "even-pairs", "task.test_length": 256}, 0.904),
        ({"task": "flip-flop"}, 0.931),
        ({"task": "flip-flop", "task.length": 64}, None),
        ({"task": "flip-flop", "model.position": "none"}, None),
    ],
)
def test_a_published_figure_stands_only_beside_its_kind_of_model_and_its_lengths(values, accuracy):
    assert published(resolve(SUITE.settings, values)).get("accuracy") == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"task": "mqar", "task.pairs": 20}, "at most 16 pairs"),
        ({"task": "reverse", "task.length": 600}, "Raise task.test_length"),
        ({"task": "reverse", "task.depth": 3}, "depth"),
        ({"task": "words"}, "task.source"),
    ],
)
def test_a_size_that_cannot_work_is_refused(values, message):
    with pytest.raises(ExperimentError, match=message):
        resolve(COMPARE.settings, values)._sources()[0].check()


def test_words_in_both_training_and_test_are_counted():
    Path("words").mkdir()
    splits = {"train": "a,0 ab,1 abb,0", "validation": "b,1", "test": "ab,1 abba,0 bb,0 ba,0"}
    for name, lines in splits.items():
        Path(f"words/{name}.csv").write_text("\n".join(["word,label", *lines.split()]))
    found = measured(COMPARE, {"task": "words", "task.source": "words"}, Constant())
    assert (found["test rows seen in training"], found["accuracy"]) == (1 / 4, 3 / 4)


@pytest.mark.slow
def test_one_command_takes_a_users_model_through_a_part():
    Path("mine.py").write_text(
        "from seq_models import build_model\n"
        "def make(**sizes): return build_model('gru', width=8, layers=1, **sizes)\n"
    )
    small = "max_steps=2", "lr=0.01", "train_samples=32", "validation_samples=8", "test_samples=8"
    experiments(
        "run", SUITE.name, "model=mine.py:make", "task=recall,reverse", *small, "--out", "out"
    )
    assert {row["task"] for row in rows()} == {"flip-flop", "mqar", "reverse"}
    assert {"accuracy (sparse)", "chance"} <= {row["metric"] for row in rows()}
    assert "Models by tasks" in Path("out/report.html").read_text()
