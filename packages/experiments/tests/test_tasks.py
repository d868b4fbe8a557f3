"""Users' tasks, from the command and from Python."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dfa_experiments import ExperimentError, load_results, run_study
from experiments_command import experiments, files, metric, rows, started, until, values

ECHO = "icl-compare", "task=echo.py:make"
SMALL = {"task": "echo.py:make", "model": "rnn-68k", "model.width": 16, "lr": 0.03, "epochs": 25}


@pytest.fixture(autouse=True)
def echo(workdir):
    return Path(shutil.copy(Path(__file__).with_name("echo_task.py"), workdir / "echo.py"))


def found(results, name):
    return [row["value"] for row in results.rows if row["metric"] == name]


@pytest.mark.slow
def test_a_task_is_swept_reported_tested_elsewhere_and_kept_through_a_comment(echo, capfd):
    settings = SMALL | {"task.back": [1, 2], "schedule": "cosine", "names.rnn-68k": "R&D 100%"}
    settings["model"] = ["rnn-68k", "lstm-68k"]
    results = run_study("icl-compare", settings, out="out", tensorboard=True)
    assert capfd.readouterr() == ("", "") and results == load_results("out")
    assert [{k: str(v) for k, v in row.items()}["value"] for row in results.rows] == [
        row["value"] for row in rows()
    ]
    assert list(results.rows[0]) == list(rows()[0])
    assert {row["metric"] for row in results.rows} == {
        *("parameters", "steps", "validation accuracy"),
        *("accuracy (long)", "baseline zeros: accuracy (long)"),
        *("exact match (long)", "baseline zeros: exact match (long)"),
        "test rows seen in training (long)",
    }
    assert found(results, "steps") == [50] * 4 and max(found(results, "accuracy (long)")) > 0.95
    assert found(results, "baseline zeros: accuracy (long)") == pytest.approx([0.25] * 4, abs=0.03)
    page = Path("out/report.html").read_text()
    assert "R&amp;D 100%" in page and "Small LSTM" in page and "solver" not in page
    assert "\nR\\&D 100\\% & " in Path("out/tables/models.tex").read_text()
    assert len(list(Path("out/tensorboard").iterdir())) == 4

    Path("out/tables/models.tex").write_text("mine")
    models = files("out/runs/models")
    echo.write_text(
        f"# A note.\n{echo.read_text()}".replace("rng, back, length)", "rng,back,length,)")
    )
    assert run_study("icl-compare", settings, out="out") == results
    assert Path("out/tables/models.tex").read_text() == "mine"
    other = run_study("icl-compare", settings | {"task.back": 1, "test.back": 3}, out="out")
    assert files("out/runs/models") == models
    assert found(other, "accuracy (long)")[4:] == pytest.approx([0.25] * 2, abs=0.05)

    echo.write_text(echo.read_text().replace("rows=48", "rows=49"))
    arguments = "model=rnn-68k", "model.width=16", "lr=0.03", "epochs=25", "schedule=cosine"
    assert "0 already finished" in experiments(
        "run", *ECHO, *arguments, "task.back=1", "--out", "out", "--dry-run"
    )


@pytest.mark.slow
def test_a_script_without_a_guard_runs_distributions_on_fresh_data():
    settings = SMALL | {"task": "echo.py:soft", "max_steps": 70, "validate_every": 20}
    Path("script.py").write_text(
        "from dfa_experiments import run_study\nprint('once')\n"
        f"run_study('icl-compare', {settings}, out='out')\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("once\n", "")
    assert metric("steps") == [70] and metric("TVD (validation)")[0] < 0.1
    assert metric("baseline even: TVD (validation)") == [pytest.approx(0.45)]
    assert metric("peak (validation)") == [pytest.approx(0.7, abs=0.1)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("vocab_size=4", "vocab_size=3", "train: tokens holds 3"),
        ("num_classes=4", "num_classes=2", "train: targets holds 3"),
        ("(rows, 1))", "(rows, 1))[1:]", "shapes disagree"),
        ("np.full(rows, length)", "np.full(rows, 2)", "position at or beyond its length"),
        ("0 * data.targets", "0 * data.tokens", "baseline 'zeros' returned int64 of shape"),
        ("rng.integers(4,", "rng.integer(4,", r"AttributeError.*echo.py, line 11"),
        ("return Task(", "return dict(", "returned a dict, not a Task"),
        ("def make(seed,", "def make(", "takes `seed`"),
    ],
)
def test_a_faulty_task_is_refused_before_any_work(echo, old, new, message):
    echo.write_text(echo.read_text().replace(old, new))
    assert re.search(message, experiments("run", *ECHO, "--out", "out", code=2))
    assert not Path("out").exists()


def test_only_a_task_that_copies_its_own_token_is_warned_of():
    warning = "Warning: In echo.py:make, every target equals the token"
    assert experiments("run", *ECHO, "task.back=0", "--dry-run").count(warning) == 1
    assert "Warning" not in experiments("run", *ECHO, "task.back=1", "--dry-run")


@pytest.mark.parametrize("study", ["icl-curriculum", "icl-recurrent", "icl-sweep", "icl-compare"])
def test_a_users_task_gets_no_curriculum_that_it_did_not_ask_for(study):
    command = "run", study, "task=echo.py:make", "model=transformer-52k", "--dry-run"
    assert "3S3A" not in experiments(*command)
    asked = experiments(*command, "curriculum=echo.py:make", "curriculum.length=4")
    assert "on echo.py:make length=4 then echo.py:make" in asked


@pytest.mark.parametrize(
    ("study", "settings", "message"),
    [
        ("icl-compare", {"task": "echo.py:make", "task.bak": 1}, "Did you mean 'task.back'"),
        ("icl-compare", {"task": "echo.py:make", "test": "3S3A"}, "needs 13 tokens"),
        ("icl-compare", {"test": "6S3A"}, "needs 14 tokens"),
        ("icl-compare", {"task.noise": 2}, "task.noise=2"),
        ("icl-compare", {"task": "__main__:make"}, "FILE.py:name"),
        ("icl-extract", {"task": "echo.py:make"}, "Use icl-compare"),
        ("icl-absorbing", {"task.hidden": 0.5}, "Use icl-compare"),
        ("icl-length", {"task": "regbench"}, "no length to set"),
    ],
)
def test_what_cannot_work_is_refused(study, settings, message):
    with pytest.raises(ExperimentError, match=message):
        run_study(study, settings)
    assert not Path("runs").exists()


@pytest.mark.slow
def test_the_manuals_task_survives_a_kill(monkeypatch):
    page = Path(__file__).parents[3].joinpath("docs/guide/comparing.md").read_text()
    code = re.search(r"(?s)<!-- file: echo.py -->\n```python\n(.*?)```", page)[1]
    assert len(code.splitlines()) < 30
    Path("echo.py").write_text(code)
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", "off")
    command = "run", *ECHO, "task.back=1,2", "model=lstm-68k,conv-attention", "schedule=cosine"
    command += "lr=default", "max_steps=150", "validate_every=20", "--jobs", "2"
    with started(*command, "--out", "killed") as process:
        until(lambda: list(Path("killed/runs/models").glob("*/state.safetensors")))
        process.send_signal(signal.SIGKILL)
    assert not Path("killed/report.html").exists()
    experiments(*command, "--out", "killed")
    experiments(*command, "--out", "out")
    assert values("killed") == values("out") and len(metric("accuracy (long)")) == 4
    assert Path("killed/report.html").exists()
