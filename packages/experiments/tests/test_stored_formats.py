"""The run folders of earlier releases open and resume.

The commits that the folders in `run_folders` are named for made them, each with the command in its
config, and a SIGKILL ended the killed ones at their first checkpoint. Never make them again.
"""

import json
import shutil
from pathlib import Path

import pytest

from dfa_experiments import load_results
from dfa_experiments._execution.launch import plan_in_folder, prepare
from experiments_command import TINY, experiments, in_this_process, metric, rows, values

STORED = Path(__file__).with_name("run_folder_v1")
COMMAND = (
    "run",
    "icl-length",
    *TINY,
    "model=lstm-68k",
    "model.width=4",
    "curriculum=none",
    "epochs=2",
)


def released(name):
    """Copies the folder to `out`, and returns the study and the settings of its command."""
    shutil.copytree(STORED.with_name("run_folders") / name, "out")
    config = json.loads(Path("out/config.json").read_text())
    return [config["study"], *config["commands"][0]["overrides"]]


def planned(study, *arguments, out="out"):
    plan, folder = plan_in_folder(study, arguments, None, None, Path(out))
    return [run.entry.settings for run in prepare(plan, folder, "local", "cpu", None).plan.runs]


def edited(change):
    config = json.loads(Path("out/config.json").read_text())
    config.pop("checksum", None)
    change(config)
    Path("out/config.json").write_text(json.dumps(config))


@pytest.mark.parametrize("commit", ["fbf0d7e", "b2b3310"])
@pytest.mark.parametrize("state", ["finished", pytest.param("killed", marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore:Training ends before")
def test_its_command_gives_the_results_of_its_own_release(commit, state, monkeypatch):
    monkeypatch.setattr("dfa_experiments._execution.launch.run_in_workers", in_this_process)
    command, whole = released(f"{commit}-{state}"), STORED.parent / f"run_folders/{commit}-finished"
    finished = 2 * (state == "finished")
    assert f"2 runs, {finished} already finished" in experiments("run", *command, "--out", "out")
    assert "2 runs, 2 already finished" in experiments("run", *command, "--out", "out", "--dry-run")
    found = values()
    for (run, name), value in values(whole).items():
        if name == "last training loss" and state == "killed":
            name = "training loss in the last epoch"
        assert float(found[run, name]) == pytest.approx(float(value), abs=2e-3)
    for stored in whole.glob("runs/models/*/training.json"):
        now = Path("out", stored.relative_to(whole))
        ours, theirs = (json.loads(path.read_text())["stages"][0] for path in (now, stored))
        assert ours["losses"] == pytest.approx(theirs["losses"], rel=1e-4)


@pytest.mark.filterwarnings("ignore:Training ends before")
def test_a_folder_keeps_the_defaults_that_its_runs_had_unless_the_command_gives_others():
    study, task, _, *rest = released("b2b3310-finished")
    keys = "schedule", "decay_all", "task.growth", "model.unit_keys"

    def chosen(*arguments, out="out"):
        return {tuple(map(s.get, keys)) for s in planned(study, task, *rest, *arguments, out=out)}

    assert chosen("model=mamba2", out="new") == {("one-cycle", False, 2, None)}
    assert chosen("model=mamba2", "batch_size=8") == {("constant", True, None, True)}
    assert chosen("model=rnn-68k") == {("constant", True, None, None)}
    assert chosen("model=gru", "schedule=cosine", "task.growth=1") == {("cosine", True, 1, None)}


def test_a_value_that_a_command_gave_is_no_default_of_the_folder():
    study, task, _, *rest = released("b2b3310-finished")
    (settings,) = planned(study, task, "model=gru", "lr=0.01", "task.growth=0")
    assert (settings["weight_decay"], settings["train_samples"]) == (0, 6000)
    assert "weight_decay=0.1" in rest and "model.width" not in settings


def test_a_model_keeps_the_recipe_that_it_had_and_a_new_one_brings_its_own():
    study, task, _, *rest = released("fbf0d7e-finished")
    rest.remove("epochs=3")

    def first(model, out):
        settings = planned(study, task, f"model={model}", *rest, out=out)[0]
        return settings["batch_size"], settings.get("model.init"), settings["lr"]

    assert first("transformer-52k", "new") == (16, "shared", 0.001)
    assert first("transformer-52k", "out") == (24, None, 0.001)
    assert first("lstm-68k", "out") == first("lstm-68k", "new")


@pytest.mark.parametrize(
    ("had", "mark"),
    [
        ({"test.length": 80}, "test scores"),
        ({"task": "3S3A", "curriculum": ["3S3A+2S2A"]}, "curriculum holds"),
    ],
)
@pytest.mark.filterwarnings("ignore:Training ends before")
def test_a_result_whose_fault_is_mended_stays_and_is_not_taken_for_a_new_one(had, mark):
    study, *arguments = released("b2b3310-finished")
    edited(lambda config: [run["settings"].update(had) for run in config["runs"]])
    assert all(row[mark] for row in load_results("out").rows)
    typed = [f"{key}={v[0] if isinstance(v, list) else v}" for key, v in had.items()]
    arguments = [text for text in arguments if text.partition("=")[0] not in had]
    assert " 0 already" in experiments(
        "run", study, *arguments, *typed, "--out", "out", "--dry-run"
    )


def test_its_report_is_rebuilt():
    shutil.copytree(STORED, "out")
    Path("out/results.csv").unlink()
    assert "1 of 1 runs finished" in experiments("report", "out")
    assert values("out") == values(STORED)


def test_its_runs_are_kept_and_its_model_is_used_again():
    shutil.copytree(STORED, "out")
    log = experiments(*COMMAND, "query_length=30", "long_samples=20,21", "--out", "out")
    assert "1 already finished" in log
    assert "training" not in log
    assert metric("accuracy") == metric("accuracy", STORED) * 2


def test_a_setting_gained_since_does_not_repeat_its_runs():
    shutil.copytree(STORED, "out")
    path = Path("out/config.json")
    config = json.loads(path.read_text())
    (run,) = config["runs"]
    del run["settings"]["long_samples"]
    Path("out/runs", run["id"]).rename("out/runs/older")
    run["id"] = "older"
    path.write_text(json.dumps(config))
    for _ in range(2):
        assert "1 already finished" in experiments(*COMMAND, "query_length=30", "--out", "out")


def test_a_run_that_is_not_asked_for_again_gains_the_new_settings_default_too():
    shutil.copytree(STORED, "out")
    path = Path("out/config.json")
    config = json.loads(path.read_text())
    del config["runs"][0]["settings"]["long_samples"]
    path.write_text(json.dumps(config))
    assert "2 of 2 runs finished" in experiments(*COMMAND, "query_length=31", "--out", "out")
    assert {row["long_samples"] for row in rows()} == {"20"}


def test_a_study_resumes_whose_default_only_its_own_field_can_write():
    Path("imports.py").write_text(
        "import math\n"
        "from pydantic import ImportString\n"
        "from dfa_experiments import Preset, Settings, Study\n"
        "class Own(Settings):\n"
        "    function: ImportString = math.cos\n"
        "    x: float = 0\n"
        "def measure(settings, run): run.record('y', settings.function(settings.x))\n"
        "study = Study(name='own', summary='', settings=Own, measure=measure,"
        " quick=Preset({}), paper=Preset({}))"
    )
    command = "run", "imports.py:study", "--out", "out"
    experiments(*command)
    assert "1 already finished" in experiments(*command)
    config = json.loads(Path("out/config.json").read_text())
    del config["runs"][0]["settings"]["function"]
    Path("out/config.json").write_text(json.dumps(config))
    assert "1 already finished" in experiments(*command)


@pytest.mark.slow
def test_a_users_model_keeps_its_runs_and_its_training_through_a_later_comment():
    stored = STORED.with_name("run_folder_own_model")
    shutil.copytree(stored, "out")
    code = Path(shutil.copy(stored / "own.txt", "own.py"))
    command = "run", "icl-recurrent", "model=own.py:make", *TINY, "epochs=2", "--out", "out"
    assert "1 already finished" in experiments(*command)
    assert values("out") == values(stored)
    code.write_text(f"# A comment.\n{code.read_text()}")
    assert "2 of 2 runs finished" in experiments(*command, "--seeds", "2")
    assert len(metric("training loss in the last epoch")) == 2
    assert len(metric("last training loss")) == 1
    experiments(*command, "--remeasure")
    assert len(list(Path("out/runs/models").iterdir())) == 2
    assert metric("accuracy")[0] == metric("accuracy", stored)[0]
