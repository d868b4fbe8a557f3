"""The options of the built-in task, and the recipes of the built-in models."""

from pathlib import Path

import pytest

import dfa_core
from dfa_experiments._planning.plan import make_plan
from dfa_experiments._planning.resolve import resolve
from dfa_experiments._studies.compare._other_task import TestedSettings as Compared
from experiments_command import TINY, experiments, metric

SIZES = {"train_samples": 3000, "validation_samples": 50, "test_samples": 300}


def task_of(values):
    settings = resolve(Compared, SIZES | values)
    trained = settings._sources()[-1].make()
    return trained, settings.tested(trained)


@pytest.mark.slow
def test_every_option_trains_and_has_its_baselines():
    options = "task.hidden=0.5", "task.noise=0.1", "task.fresh=true", "task.disjoint=renaming"
    options += "task.num_demos=2", "task.demo_steps=6", "task.query_steps=5", "test.query_steps=5,9"
    model = "model=rnn-68k", "model.width=16", "epochs=2", "lr=default"
    experiments("run", "icl-compare", "task=3S3A+4S2A", *TINY[1:], *options, *model, "--out", "out")
    assert len(list(Path("out/runs/models").iterdir())) == 1
    assert metric("renamed training automata") == [0, 0] and not metric("ceiling")
    pairs = zip(*(metric(f"baseline {n}: accuracy") for n in ("solver", "2-gram")), strict=True)
    assert all(solver > bigram for solver, bigram in pairs)
    assert Path("out/figures/accuracy-by-the-test-s-setting.png").exists()


def test_another_test_task_has_no_training_automaton():
    trained, tested = task_of({"task": "3S3A+2S2A", "test": "3S3A"})
    known = {table.tobytes() for table in trained.train.tables}
    assert 200 < len(tested.tests[""]) < 300
    assert not any(table.tobytes() in known for table in tested.tests[""].tables)


def test_automata_come_from_files_whose_content_names_the_run():
    def save(size):
        table = [[state, (state + 1) % size] for state in range(size)]
        dfa_core.save(dfa_core.DFA("ab", table, [0]), "cycle.json")
        return make_plan("icl-compare", values).runs[0].entry.id

    values = {"task.files": "*.json", "task.disjoint": "none", "task.table_in_prompt": True}
    assert save(3) != save(7) == save(7)
    trained, _ = task_of(values)
    assert (trained.num_classes, trained.ceiling) == (7, "solver")
    assert (trained.train.tables[:, :, 1] == [1, 2, 3, 4, 5, 6, 0]).all()


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_a_models_recipe_goes_with_the_model(preset):
    def first(study, model):
        return make_plan(study, [f"model={model}"], preset).runs[0].entry.settings

    transformer, lstm = first("icl-recurrent", "transformer-52k"), first("icl-extract", "lstm-68k")
    assert (transformer["model.init"], transformer["curriculum"]) == ("shared", ["3S3A"])
    assert (transformer["batch_size"], lstm["batch_size"], lstm["curriculum"]) == (16, 24, [])


def test_a_list_of_tables_in_a_study_file_is_named():
    Path("study.toml").write_text('study = "icl-compare"\n[[settings]]\nlr = 0.1\n')
    assert "Write [settings], with single brackets" in experiments("run", "study.toml", code=2)


def test_a_longer_test_keeps_the_automata_and_changes_the_queries():
    trained, tested = task_of({"task": "3S3A", "test.query_steps": 77})
    assert tested.tests[""].targets.shape == (300, 77)
    assert (tested.tests[""].tables == trained.tests[""].tables).all()
