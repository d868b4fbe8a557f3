"""The built-in studies, and their measurements on a model whose answers are known."""

from pathlib import Path

import numpy as np
import pytest
import torch

from dfa_core import MooreMachine
from dfa_experiments import Run, Table
from dfa_experiments._planning.plan import make_plan
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._planning.studies import find_study, study_names
from dfa_experiments._report.naming import matching
from dfa_experiments._studies._shared.measures import step_reaching
from dfa_experiments._studies._shared.wording import SEEN
from dfa_experiments._studies.mechanism._prompt_machine import Prompt, recovered, wrong_edges
from dfa_experiments._work.sequence_training import TrainedModel
from experiments_command import TINY, experiments, metric, rows
from icl_data import make_trajectories
from seq_models import History

OTHER_TASKS = ("icl-solver", "icl-pretrained", "icl-regbench")
IN_CONTEXT = [name for name in study_names() if name.startswith("icl") and name not in OTHER_TASKS]


class Plain(torch.nn.Module):
    """Answers what last followed the (state, action) pair, or else the state that it is in."""

    def __init__(self, remembers=True):
        super().__init__()
        self.remembers = remembers

    def forward(self, tokens):
        logits = torch.zeros(*tokens.shape, 5)
        for row, sequence in zip(logits.numpy(), tokens.tolist(), strict=True):
            seen = {}
            for at in range(1, len(sequence)):
                if self.remembers and at > 1 and 5 <= sequence[at - 1] < 10 and sequence[at] < 5:
                    seen[tuple(sequence[at - 2 : at])] = sequence[at]
                row[at, seen.get(tuple(sequence[at - 1 : at + 1]), sequence[at - 1] % 5)] = 1
        return logits


def measured(name, model, **values):
    study = find_study(name)
    settings = resolve(study.settings, {"train_samples": 1, "validation_samples": 1} | values)
    history = History(np.ones(4), np.ones(4), np.ones(1), np.ones(1), 4)
    run = Run(0, "cpu", Path(), {}, lambda *_: None)
    run.trained = lambda _: TrainedModel(model, settings._sources()[-1].make(), [history])
    study.measure(settings, run)
    return {name: found.value for name, found in run._result.metrics.items()}


@pytest.mark.parametrize("name", study_names())
def test_every_study_has_two_valid_presets(name):
    quick, paper = (make_plan(name, (), preset) for preset in ("quick", "paper"))
    assert quick.study.name == name
    assert 0 < len(quick.runs) <= len(paper.runs)


def test_the_sweep_has_the_papers_grids():
    models = [run.entry.settings["model"] for run in make_plan("icl-sweep", (), "paper").runs]
    assert [models.count(m) for m in ("lstm-68k", "rnn-68k", "transformer-52k")] == [432, 432, 378]


def test_the_papers_figure_stands_only_beside_its_own_set_up():
    from dfa_experiments._studies.in_context._agarwal import paper_accuracy

    def figure(length=100, **values):
        return paper_accuracy(resolve(find_study("icl-length").settings, values), length)

    assert figure(curriculum="3S3A") == 0.9992
    assert figure(600, model="lstm-531k") == 0.9883
    assert figure() is figure(3000, curriculum="3S3A") is None
    assert figure(curriculum="3S3A", **{"model.layers": 3}) is None
    assert figure(model="lstm-68k", task="3S3A") is None


@pytest.mark.slow
def test_the_solver_study_agrees_with_the_papers_column():
    experiments("run", "icl-solver", "task=5S5A", "query_length=100", "--out", "out")
    (free,), (forced,), (ceiling,) = map(metric, ("free-running", "teacher-forced", "learning"))
    assert free == pytest.approx(0.9961, abs=0.002)
    assert free < forced < ceiling < 1
    assert metric("shortest demonstrations")[0] == pytest.approx(90, abs=15)


def test_a_model_that_looks_pairs_up_scores_as_the_solver_does():
    found = measured("icl-length", Plain(), test_samples=20, query_length=40)
    assert found["accuracy"] == pytest.approx(found["ceiling"], abs=0.003)
    assert found["whole sequences"] == pytest.approx(found["solver whole sequences"], abs=0.051)
    assert found["whole sequences"] > 0.8


def test_a_model_that_repeats_the_state_is_found_out():
    found = measured("icl-absorbing", Plain(remembers=False), test_samples=40)
    for part in ("all", "before", "after", "transfer"):
        assert found[f"model, {part}"] == found[f"repeat, {part}"]
    assert found["model, after"] == 1
    assert found["model, before"] < 0.4 > found["model, transfer"]
    assert found["ceiling, transfer"] > 0.99


def test_no_automaton_that_a_model_trained_on_is_among_the_absorbing_ones_it_is_tested_on():
    class Recites(Plain):
        def forward(self, tokens):
            asked.extend(row.numpy().tobytes() for row in tokens[:, :40])
            return super().forward(tokens)

    asked, values = [], {"task": "3S3A", "train_samples": 6000, "test_samples": 30}
    measured("icl-absorbing", Recites(), **values)
    settings = resolve(find_study("icl-absorbing").settings, {"validation_samples": 1} | values)
    known = {table.tobytes() for table in settings.splits(absorbing=False).train.tables}
    test = settings.splits(absorbing=True).test
    leaked = [table.tobytes() in known for table in test.tables]
    assert any(leaked)
    assert [row.tobytes() not in asked for row in test.tokens[:, :40]] == leaked


def test_under_noise_bayes_beats_the_solver_which_beats_a_model_that_trusts_the_last_step():
    found = measured("icl-variants", Plain(), task="3S3A", test_samples=60, **{"task.noise": 0.3})
    bayes, solver = (found[f"baseline {name}: accuracy"] for name in ("Bayes", "solver"))
    assert bayes > solver > found["accuracy"]


def test_regbench_trains_on_letters_and_finds_out_a_model_that_knows_nothing():
    class Uniform(torch.nn.Module):
        def forward(self, tokens):
            return torch.zeros(*tokens.shape, 18)

    found = measured("icl-regbench", Uniform(), test_samples=20)
    assert found["accuracy"] < 0.25
    assert found["TVD"] == pytest.approx(1 - 2 / 18, abs=0.02)
    assert found["baseline 3-gram: TVD"] < found["baseline 2-gram: TVD"] < 0.4
    settings = resolve(find_study("icl-regbench").settings, {"train_samples": 3})
    task = settings._sources()[-1].small().make()
    assert (task.train.targets.ndim, task.validation.targets.ndim) == (2, 3)


def test_a_transition_is_where_the_running_accuracy_first_gets_there():
    assert step_reaching(np.repeat([0.0, 1.0], 100), 0.9) == 123
    assert np.isnan(step_reaching(np.full(100, 0.8), 0.9))


def test_a_frozen_prompt_answers_from_its_own_predictions():
    data = make_trajectories("3S3A", sizes=(0, 0, 3)).test
    words = [(), ("a0",), ("a1", "a2", "a0"), ("a2", "a2")]
    for row in range(3):
        prompt = Prompt(data, row)
        assert prompt.run_free(Plain(remembers=False), words) == [f"s{prompt.start}"] * 4
        if len(prompt.shown()) == 9:
            assert prompt.run_free(Plain(), words) == list(prompt.truth().outputs(words))


def test_recovery_counts_what_shown_transitions_reach():
    truth = MooreMachine("ab", [[1, 2], [1, 0], [0, 0]], ["s0", "s1", "s2"])
    shown = {(0, 0), (1, 0), (1, 1), (2, 0)}
    guesses = MooreMachine("ab", [[1, 0], [1, 0]], ["s0", "s1"])
    assert recovered(guesses, truth, shown) == {(0, 0): True, (1, 0): True, (1, 1): True}
    assert wrong_edges(guesses, truth) == [(0, "b")]
    errs_later = MooreMachine("ab", [[1, 0], [2, 0], [2, 2]], ["s0", "s1", "s1"])
    assert recovered(errs_later, truth, shown)[1, 1] is False


@pytest.mark.slow
@pytest.mark.parametrize("name", IN_CONTEXT)
def test_every_in_context_study_fills_its_views_for_a_users_model(name):
    Path("mine.py").write_text(
        "from seq_models import build_model\n"
        "def make(**sizes): return build_model('conv-attention', **sizes)\n"
    )
    small = {"icl-extract": ["prompts=2", "words=30"], "icl-length": ["query_length=30,50"]}
    settings = *TINY, "model=mine.py:make", "epochs=1", "curriculum=2S2A", "lr=3e-3"
    experiments("run", name, *settings, *small.get(name, []), "--out", "out")
    tables = [view for view in find_study(name).views if isinstance(view, Table)]
    of_other_tasks = SEEN, "solver", "baseline x"
    recorded = {*of_other_tasks, *(row["metric"] for row in rows())}
    assert [m for table in tables for m in table.metrics if not matching([m], recorded)] == []
