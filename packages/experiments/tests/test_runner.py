import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import SoftFileLock

from dfa_experiments._storage.config import cores
from experiments_command import TOY, calls, experiments, metric, rows, started, until

RUN = "run", TOY, "--out", "out"


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_a_run_writes_the_whole_folder():
    log = experiments(*RUN, "x=2,3")
    assert "finished (2 of 2 runs)" in log
    assert "\x1b" not in log
    assert [(r["x"], r["seed"], r["metric"], r["value"]) for r in rows()] == [
        ("2.0", "0", "square", "4.0"),
        ("3.0", "0", "square", "9.0"),
    ]
    assert {p.name for p in Path("out").glob("[!.]*")} == {
        "config.json",
        "results.csv",
        "report.html",
        "figures",
        "tables",
        "runs",
    }
    config = json.loads(Path("out/config.json").read_text())
    assert config["format_version"] == 1
    assert config["runs"][0]["settings"]["count"] == 1
    assert {"dfa-core", "torch"} <= config["commands"][0]["versions"].keys()
    assert config["commands"][0]["hardware"]["cores"] == str(cores())


def test_more_seeds_and_values_run_only_what_is_new_and_nothing_is_dropped():
    experiments(*RUN, "x=2")
    experiments(*RUN, "x=2,3", "--seeds", 2)
    assert "2 already finished, 0 to do" in experiments(*RUN, "x=3", "--seeds", 2)
    assert [call[:2] for call in calls()] == [
        ("2.0", "0"),
        ("2.0", "1"),
        ("3.0", "0"),
        ("3.0", "1"),
    ]
    assert metric("square") == [4, 5, 9, 10]


def test_a_failed_run_stops_no_other_and_is_tried_again():
    log = experiments(*RUN, "act=raise,crash,exit,fine", code=1)
    assert "1 of 4 runs finished, 3 failed" in log
    assert (metric("square"), metric("failed")) == ([1], [1, 1, 1])
    page = Path("out/report.html").read_text()
    for cause in ("RuntimeError: broken &lt;b&gt;", "signal 9", "exited with code 3"):
        assert cause in page
    Path("mended").touch()
    experiments(*RUN, "act=raise,fine")
    assert (metric("square"), metric("failed")) == ([1, 1], [1, 1])


def test_another_disks_error_and_a_bad_exhibit_fail_their_own_run():
    log = experiments(*RUN, "act=elsewhere,mark,fine", code=1)
    assert "1 of 3 runs finished, 2 failed" in log
    assert "no edge from state 3" in log


def test_a_later_command_hides_no_unfinished_seed():
    experiments(*RUN, "x=2,3", "--seeds", 2)
    for row in rows()[1:]:
        shutil.rmtree(Path("out/runs", row["run"]))
    assert "2 of 3 runs finished, 1 unfinished" in experiments(*RUN, "x=4")


@pytest.mark.skipif(cores() < 2, reason="needs two cores")
def test_jobs_run_side_by_side_each_with_its_share_of_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with started(*RUN, "act=wait", "x=1,2", "--jobs", "2") as process:
        until(lambda: len(calls()) == 2)
        Path("go").touch()
        assert process.wait() == 0
    assert {call[3] for call in calls()} == {str(cores() // 2)}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_command_leaves_no_worker_and_resumes(ending):
    arguments = *RUN, "act=fine,wait"
    with started(*arguments) as process:
        until(lambda: len(calls()) == 2)
        assert "Another `experiments run` is working" in experiments(*arguments, code=2)
        assert "1 of 2 runs finished, 1 unfinished" in experiments("report", "out")
        (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
        log, _ = process.communicate()
    if ending == signal.SIGINT:
        assert process.returncode == 130
        assert "Run the same command again" in log
    assert "Traceback" not in log
    until(lambda: not is_alive(calls()[1][2]))
    Path("go").touch()
    experiments(*arguments)
    assert (len(calls()), metric("square")) == (3, [1, 1])


def test_a_disk_that_takes_no_more_stops_the_command_and_fails_no_run():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19))

    arguments = *RUN, "act=fine,large"
    with started(*arguments, preexec_fn=limit) as process:
        log, _ = process.communicate()
    assert process.returncode == 2
    assert "make room" in log
    assert "Traceback" not in log
    assert "1 of 2 runs finished, 1 unfinished" in experiments("report", "out")
    experiments(*arguments)
    assert metric("square") == [1, 1]


def test_somebody_elses_folder_is_refused_and_left_whole():
    experiments(*RUN)
    before = Path("out/config.json").read_bytes()
    assert "holds the study 'toy'" in experiments("run", "icl-solver", "--out", "out", code=2)
    assert Path("out/config.json").read_bytes() == before
    for name in ("results.csv", "config.json"):
        mine = Path(f"mine-{name}", name)
        mine.parent.mkdir()
        mine.write_text("{}")
        assert name in experiments("run", TOY, "--out", mine.parent, code=2)
        assert list(mine.parent.iterdir()) == [mine]
        assert mine.read_text() == "{}"
    assert "is a file" in experiments("run", TOY, "--out", "toy.py", code=2)
    assert "not a run folder" in experiments("report", ".", code=2)


def test_a_terminal_gets_bars_with_the_time_left():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "dfa_experiments", *RUN, "act=wait"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        screen = b""
        while b"50%" not in screen.partition(b"waiting")[2]:
            screen += os.read(ours, 4096)
        process.kill()
    os.close(ours)
    assert "━" in screen.decode(errors="ignore")
    assert b"left" in screen


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "dfa_experiments", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "torch", "pydantic", "matplotlib", "rich"}


def test_a_lock_that_a_file_system_without_locks_has_kept_is_named(monkeypatch):
    monkeypatch.setattr("dfa_experiments._storage.folder.FileLock", SoftFileLock)
    Path("out").mkdir()
    Path("out/.lock").write_text("1\nanother-node\n")
    assert f"delete {Path('out/.lock')}" in " ".join(experiments(*RUN, code=2).split())
