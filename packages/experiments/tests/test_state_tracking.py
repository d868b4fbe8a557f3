"""The state-tracking study, on models whose faults are known."""

from pathlib import Path

import numpy as np
import pytest
import torch

import dfa_core
from dfa_experiments import ExperimentError, Run
from dfa_experiments._planning.plan import make_plan
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._planning.studies import find_study
from dfa_experiments._work.sequence_training import TrainedModel
from experiments_command import experiments, rows
from seq_models import History

STUDY = find_study("state-tracking")
SMALL = {"train_samples": 2, "validation_samples": 200, "test_samples": 50, "max_queries": 4000}
SMALL |= {"task.length": 11, "task.test_length": 30}


class Runs(torch.nn.Module):
    """Runs the task's own machine, but for a wrong transition or some slips, or until it tires."""

    def __init__(self, data, wrong=None, tires=None, slips=0):
        super().__init__()
        self.slips = np.random.default_rng(0).random(2**13) < slips
        self.table, self.data, self.tires = data.machine.transitions.copy(), data, tires
        if wrong:
            self.table[wrong] = (self.table[wrong] + 1) % len(self.table)

    def forward(self, tokens):
        states = np.zeros(tokens.shape, int)
        for at in range(1, tokens.shape[1])[: self.tires]:
            symbols = tokens[:, at].numpy() % self.table.shape[1]
            states[:, at] = self.table[states[:, at - 1], symbols]
        words = (tokens.numpy() << np.arange(tokens.shape[1])).cumsum(axis=1)
        states ^= self.slips[(words + (1 << np.arange(tokens.shape[1]))) % 8191]
        classes = self.data.classes
        logits = [[label == own for own in classes] for label in self.data.machine.labels]
        return torch.tensor(logits).float()[states]


def measured(task, values=(), **faults):
    settings = resolve(STUDY.settings, SMALL | {"task": task} | dict(values))
    task = settings._sources()[-1].make()
    history = History(np.ones(4), np.ones(4), np.ones(1), np.ones(1), 4)
    run = Run(0, "cpu", Path(), {}, lambda *_: None)
    run.trained = lambda _: TrainedModel(Runs(task.validation, **faults), task, [history])
    STUDY.measure(settings, run)
    found = {name: metric.value for name, metric in run._result.metrics.items()}
    return found, run._result


@pytest.mark.parametrize(("task", "states"), [("s3", 6), ("arithmetic-2", 9)])
def test_a_model_that_runs_the_machine_is_extracted_exactly(task, states):
    found, result = measured(task)
    assert (found["exact"], found["states"], found["scaled accuracy"]) == (1, states, 1)
    assert found["shortest difference"] is found["shortest error"] is None
    assert "is the true one" in result.exhibits[0].content
    assert dfa_core.load("extracted.json").num_states == states


def test_one_wrong_transition_gives_the_shortest_word_that_takes_it():
    found, result = measured("Z5", wrong=(2, 3))
    assert (found["exact"], found["shortest difference"], found["shortest error"]) == (0, 2, 2)
    assert '"2 3", where it gives 1 in place of 0' in result.exhibits[0].content
    assert found["fidelity"] == 1 > 0.8 > found["accuracy"]


def test_a_model_that_tires_past_the_training_length_is_exact_and_still_found_out():
    found, result = measured("parity", {"task.test_from": 15}, tires=14)
    assert (found["exact"], found["shortest error"]) == (1, 15)
    assert -0.2 < found["scaled accuracy"] < 1e-9
    curve = result.curves["accuracy on parity"]
    assert (curve.x, curve.y[:15]) == (list(range(31)), [1] * 15)
    assert max(curve.y[15:]) < 0.75


def test_a_model_that_only_resembles_the_machine_is_not_exact():
    found, result = measured("parity", slips=0.1)
    assert (found["states"], found["shortest difference"], found["exact"]) == (2, None, 0)
    assert "does not follow it" in result.exhibits[0].content


def test_training_words_grow_and_are_new_in_each_epoch():
    values = SMALL | {"task.length": 16, "task.growth": 3}
    train = resolve(STUDY.settings, values)._sources()[-1].make().train
    assert [len(train(epoch).words[0]) for epoch in range(5)] == [2, 4, 8, 16, 16]
    assert train(3).words == train(3).words != train(4).words


@pytest.mark.parametrize(
    ("budget", "growth"),
    [("epochs=3", 2), ("epochs=1", 0), ("max_steps=600", 2), ("epochs=11", 10)],
)
def test_words_reach_their_length_within_any_budget(budget, growth):
    (run,) = make_plan("icl-compare", ["task=S3", "model=gru", "lr=0.01", budget]).runs
    assert run.entry.settings.get("task.growth", 10) == growth


def test_a_growth_that_is_given_and_too_slow_gives_a_warning():
    settings = resolve(STUDY.settings, {"task.length": 16, "task.growth": 3, "epochs": 3})
    with pytest.warns(UserWarning, match="Give task.growth=2 or less"):
        settings.training(0).check("cpu")


def test_a_model_gets_only_the_presets_settings_that_are_meant_for_it():
    plan = make_plan("state-tracking", ["task=S4", "model=deltaproduct,mamba2,gru"])
    keys = "model.negative", "model.householders", "task.growth"
    assert [tuple(map(run.entry.settings.get, keys)) for run in plan.runs] == [
        *((negative, own, 16) for own in (3, None) for negative in (False, True)),
        (None, None, 16),
    ]


def test_an_edited_automaton_file_is_another_run():
    def run_of(regex):
        dfa_core.save(dfa_core.DFA.from_regex(regex), "mine.json")
        plan = make_plan("state-tracking", ["task=automaton", "task.source=mine.json"])
        return plan.runs[0].entry.id

    assert run_of("(ab)*") == run_of("(ab)*") != run_of("(abb)*")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"task": "5S5A"}, "no automaton to track"),
        ({"task": "S"}, "a group such as"),
        ({"task": "S9"}, "from 2 to 6"),
        ({"task": "automaton"}, "go together"),
        ({"task.length": 300}, "Raise task.test_length"),
        ({"task.lenght": 3}, "Did you mean 'task.length'"),
        ({"task.test_length": 10**7}, "too large"),
    ],
)
def test_a_bad_task_is_refused(values, message):
    with pytest.raises(ExperimentError, match=message):
        resolve(STUDY.settings, values)._sources()[-1].check()


@pytest.mark.slow
def test_only_negative_eigenvalues_learn_parity_for_long_words():
    experiments("run", "state-tracking", "task=parity", "model=deltanet", "--out", "out")
    found = {(row["model.negative"], row["metric"]): row["value"] for row in rows()}
    assert float(found["true", "scaled accuracy"]) > 0.99
    assert float(found["true", "exact"]) == 1
    assert float(found["false", "scaled accuracy"]) < 0.2
    assert Path("out/figures/accuracy-against-length.png").is_file()
