"""A run folder of format 1, as first released, opens and resumes."""

import json
import shutil
from pathlib import Path

import pytest

from experiments_command import TINY, experiments, metric, rows, values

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
