"""Runs whose fidelities counted asked words stay as they are, and apart from newer ones.

Version 0.1.1 made `run_folder_with_asked`, with COMMAND. Never make it again.
"""

import json
import shutil
from pathlib import Path

import pytest

from experiments_command import TOY, calls, experiments, files, metric, rows, values

STORED = Path(__file__).with_name("run_folder_with_asked")
COMMAND = (
    *("run", "extract-explain", "language=tomita-4", "per_length=40", "epochs=1"),
    *("words_per_epoch=640", "surrogate_epochs=2", "max_queries=4000", "max_states=8"),
    *("--out", "out"),
)
CAVEAT = "counted asked words"

EXTRACTING = """
from dfa_experiments import Plot, Settings, Study, Table
from lstar_extract import extract

class Own(Settings):
    x: int = 1

def measure(settings, run):
    run.record("fidelity", 0.5)

views = [
    Table(title="Each"),
    Table(title="Pooled", pool=("x",)),
    Table(title="Best", best="fidelity", over=("x",)),
    Plot(title="Plotted", x="fidelity", y=("fidelity",)),
]
study = Study(name="own", summary="", settings=Own, measure=measure, views=views)
"""


def definitions(folder="out"):
    return {(row["seed"], row["fidelity definition"]) for row in rows(folder)}


def age(value):
    """Makes every run one of version 0.1, which measured this value."""
    for path in Path("out").glob("runs/*/result.json"):
        result = json.loads(path.read_text())
        del result["fidelity_definition"], result["checksum"]
        for figure in result["metrics"].values():
            figure["value"] = value
        path.write_text(json.dumps(result))


@pytest.mark.parametrize("command", [("report", "out"), COMMAND], ids=["report", "rerun"])
def test_older_runs_are_left_as_they_are_and_said_to_count_asked_words(command):
    shutil.copytree(STORED, "out")
    printed = experiments(*command)
    assert files("out/runs") == files(STORED / "runs")
    assert values("out") == values(STORED)
    assert definitions() == {("0", "with-asked")}
    page = Path("out/report.html").read_text()
    assert CAVEAT in printed
    assert CAVEAT in page
    assert "compared extractions" not in page
    assert page.count("The extraction in full") == 2
    assert "cannot be shown" not in page


@pytest.mark.slow
def test_remeasuring_keeps_the_old_results_and_trains_nothing():
    shutil.copytree(STORED, "out")
    printed = experiments(*COMMAND, "--remeasure")
    assert "training" not in printed
    assert CAVEAT not in printed + Path("out/report.html").read_text()
    assert definitions() == {("0", "guarded")}
    assert metric("C(L,T)") == metric("C(L,T)", STORED)

    kept = {name: data for name, data in files(STORED / "runs").items() if "models" not in name}
    assert files("out/earlier/1/runs") == kept
    assert values("out/earlier/1") == values(STORED)
    assert CAVEAT in Path("out/earlier/1/report.html").read_text()


def test_no_table_pools_the_two_definitions_even_in_a_users_study():
    Path("own.py").write_text(EXTRACTING)
    command = "run", "own.py:study", "x=1,2", "--out", "out"
    experiments(*command)
    age(0.9)
    printed = experiments(*command, "--seeds", "2")
    assert definitions() == {("0", "with-asked"), ("1", "guarded")}
    lines = [line.split() for line in printed.splitlines()]
    figures = [(line[-2], line[-1]) for line in lines if {"0.5", "0.7", "0.9"} & set(line)]
    assert sorted(figures) == [("guarded", "0.5")] * 4 + [("with-asked", "0.9")] * 4
    assert CAVEAT in printed


def test_a_study_that_extracts_nothing_pools_older_and_newer_runs():
    experiments("run", TOY, "--out", "out")
    age(4)
    printed = experiments("run", TOY, "--seeds", "2", "--out", "out")
    assert ["square", "3.00"] in [line.split()[:2] for line in printed.splitlines()]
    assert CAVEAT not in printed
    assert "fidelity definition" not in rows()[0]


def test_each_remeasuring_sets_aside_just_the_runs_that_it_asks_for():
    experiments("run", TOY, "x=1,2", "--remeasure", "--out", "out")
    assert not Path("out/earlier").exists()
    age(7)
    before = files("out")
    assert "1 to do" in experiments("run", TOY, "x=2", "--remeasure", "--dry-run", "--out", "out")
    assert files("out") == before
    for _ in range(2):
        experiments("run", TOY, "x=2", "--remeasure", "--out", "out")
    assert [x for x, *_ in calls()] == ["1.0", "2.0", "2.0", "2.0"]
    assert metric("square") == [7, 4]
    assert [metric("square", f"out/earlier/{number}") for number in (1, 2)] == [[7], [4]]
