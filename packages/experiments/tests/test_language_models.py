"""The task language-model and the study extract-probabilistic, on models that are known."""

from pathlib import Path

import numpy as np
import pytest
import torch

import dfa_core
from dfa_core import ProbabilisticAutomaton
from dfa_experiments import ExperimentError, Run
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._planning.studies import find_study
from dfa_experiments._studies.extraction import _language_models as lm
from dfa_experiments._tasks.family import Drawing
from dfa_experiments._tasks.language_model import LanguageModelOptions
from dfa_experiments._work.sequence_training import TrainedModel
from experiments_command import experiments, metric
from icl_data import make_regbench
from seq_models import build_model

STUDY = find_study("extract-probabilistic")
SMALL = {"train_samples": 2, "validation_samples": 2, "test_samples": 2}
SMALL |= {"max_queries": 1500, "max_states": 14, "word_length": 12}
ROWS = [[0.5, 0.3, 0.2], [0.0, 0.9, 0.1]]
PAIR = ProbabilisticAutomaton(["up", "down"], [[1, 0], [1, 0]], ROWS)


class Writes(torch.nn.Module):
    """Runs an automaton, which starts anew at each `mark`. It gives the first `classes` columns."""

    def __init__(self, automaton, mark, classes=None):
        super().__init__()
        self.automaton, self.mark, self.classes = automaton, mark, classes

    def forward(self, tokens):
        automaton, states = self.automaton, np.zeros(tokens.shape, int)
        for at, column in enumerate(tokens.numpy().T):
            following = automaton.transitions[states[:, at - 1], column % self.mark]
            states[:, at] = np.where(column == self.mark, automaton.start, following)
        return torch.tensor(automaton.probabilities[states][..., : self.classes]).log()


def task_of(seed=0, sizes=(2, 2, 2), **options):
    return LanguageModelOptions(**options).task("language-model", Drawing(seed, sizes))


def measured(folder, model_of, **values):
    settings = resolve(STUDY.settings, SMALL | values)
    task = settings._sources()[-1].make()
    run = Run(0, "cpu", folder, {}, lambda *_: None)
    run.trained = lambda _: TrainedModel(model_of(task), task, [])
    STUDY.measure(settings, run)
    return {name: found.value for name, found in run._result.metrics.items()}


@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_automaton_has_the_sizes_asked_for(seed):
    truth = task_of(seed, states=9, symbols=5, branching=3, distributions=4).data
    assert truth.minimize().num_states == truth.num_states == 9 and len(truth.alphabet) == 5
    assert ((truth.probabilities[:, :-1] > 0).sum(axis=1) == 3).all()
    assert len(np.unique(truth.probabilities, axis=0)) == 4


def test_states_that_cannot_differ_are_refused(monkeypatch):
    monkeypatch.setattr("dfa_experiments._tasks.language_model._DRAWS", 20)
    with pytest.raises(ExperimentError, match=r"Raise task\.distributions"):
        task_of(distributions=1)


def test_targets_are_the_next_symbols_and_their_true_distributions():
    task = task_of(sizes=(200, 1, 50), length=5)
    truth, train, test = task.data, task.train, task.tests[""]
    for row, length in enumerate(test.lengths):
        word = [truth.alphabet[token] for token in test.tokens[row, 1:length]]
        expected = truth.next_probabilities([word[:n] for n in range(length)])
        np.testing.assert_allclose(test.targets[row, :length], expected, atol=1e-6)
        assert (test.positions[row, length:] == -1).all()
    chances = Writes(truth, 4)(torch.tensor(train.tokens)).exp().numpy()
    taken = np.take_along_axis(chances, train.targets[..., None], axis=2)[..., 0]
    assert (taken[train.targets >= 0] > 0).all()
    last = train.targets[np.arange(200), train.lengths - 1]
    # A word that is cut off has not ended.
    assert (last[train.lengths < 6] == 4).all() and (last[train.lengths == 6] < 4).any()


def test_the_true_automaton_as_a_model_comes_out_exactly(tmp_path):
    found = measured(tmp_path, lambda task: Writes(task.data, 4), **{"task.distributions": 4})
    assert (found["states"], found["true states"], found["true transitions"]) == (6, 6, 1)
    for name in "TVD", "TVD, unseen", "TVD to the truth", "model's TVD to the truth":
        assert found[name] < 1e-6
    assert 0.05 < found["n-gram's TVD"] < found["unigram's TVD"]


def test_an_untrained_model_is_imitated_well_and_is_far_from_the_truth(tmp_path):
    torch.manual_seed(0)
    found = measured(tmp_path, lambda _: build_model("gru", vocab_size=5, num_classes=5))
    assert found["TVD"] < 0.05 and not found["true transitions"]
    assert found["TVD to the truth"] > 0.4 and found["model's TVD to the truth"] > 0.4


def test_a_learner_is_held_to_the_automaton_of_each_prompt(tmp_path):
    def knows_the_first(task):
        return Writes(task.data.test.automaton(0), task.data.test.separator, classes=18)

    values = {"task": "regbench", "max_queries": 400, "word_length": 20}
    first = measured(tmp_path, knows_the_first, prompts=1, **values)
    assert first["true transitions"] == 1 and first["TVD to the truth"] < 1e-6
    both = measured(tmp_path, knows_the_first, prompts=2, **values)
    assert both["true transitions"] == 0.5 and both["TVD to the truth"] > 0.25


@pytest.mark.parametrize("name", ["gru", "conv-attention"])
def test_a_frozen_prompt_gives_what_the_whole_sequence_does(name):
    test = make_regbench(sizes=(0, 0, 2)).test
    model = build_model(name, vocab_size=20, num_classes=18).eval()
    row = int(test.lengths.argmin())
    tokens = [*test.tokens[row, : test.lengths[row]], test.separator, 2, 0]
    expected = model(torch.tensor([tokens]))[0, -3:].softmax(dim=1).detach()
    rows = lm.after_prompt(model, test, row, 5)(["", "c", "ca"])
    np.testing.assert_allclose(rows[:, :-1], expected, atol=1e-5)


def test_the_same_transitions_are_the_same_likely_graph():
    def same(table, rows, start=0):
        return lm.same_transitions(ProbabilisticAutomaton(PAIR.alphabet, table, rows, start), PAIR)

    assert same([[1, 0], [0, 0]], [[0.4, 0.4, 0.2], [0.01, 0.89, 0.1]])
    assert same([[0, 1], [0, 1]], ROWS[::-1], start=1)
    assert not same([[1, 0], [1, 1]], ROWS)
    assert not same([[1, 0], [1, 0]], [ROWS[0], [0.1, 0.8, 0.1]])
    assert not same([[1, 0], [1, 0]], [ROWS[0], [0.0, 1.0, 0.0]])


def test_a_source_must_hold_probabilities(tmp_path):
    dfa_core.save(PAIR, tmp_path / "pair.dot")
    assert task_of(source=str(tmp_path / "pair.dot")).data == PAIR
    dfa_core.save(dfa_core.DFA("a", [[0]], [0]), tmp_path / "plain.json")
    with pytest.raises(ExperimentError, match="holds a DFA, which has no probabilities"):
        task_of(source=str(tmp_path / "plain.json"))
    with pytest.raises(ExperimentError, match=r"task\.source cannot be read: .*No such file"):
        task_of(source=str(tmp_path / "absent.json"))


@pytest.mark.slow
def test_the_study_recovers_the_automaton_of_a_file_from_a_trained_model():
    dfa_core.save(PAIR, "pair.json")
    given = "task=language-model", "task.source=pair.json", "model=gru", "max_queries=2000"
    given += "train_samples=4000", "epochs=2", "within=0.04"
    experiments("run", STUDY.name, *given, "--out", "out")
    assert metric("true transitions") == [1] and metric("TVD to the truth")[0] < 0.04
    assert "The language" in Path("out/report.html").read_text()
