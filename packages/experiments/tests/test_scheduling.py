"""Groups that share a job, and runs that are measured beside it. A toy work stands for training."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from dfa_experiments._base.contents import Known
from dfa_experiments._execution import local
from dfa_experiments._execution.local import Sharing, Slots, keep_busy
from dfa_experiments._execution.messages import Assignment, Done
from dfa_experiments._execution.workers import Worker
from dfa_experiments._planning.groups import Group
from dfa_experiments._storage.folder import Folder
from experiments_command import experiments, metric, rows, started, until
from test_runner import is_alive

STUDY = "staged.py:study"
RUN = "run", STUDY, "--out", "out"


@pytest.fixture(autouse=True)
def staged(workdir, monkeypatch):
    shutil.copy(Path(__file__).with_name("staged_study.py"), workdir / "staged.py")
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", "off")


def events(kind):
    """The (shape, process) of each such event so far."""
    path = Path("events.txt")
    lines = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
    return [(shape, process) for event, shape, process in lines if event == kind]


def results():
    return len(list(Path("out").glob("runs/*/result.json")))


@pytest.mark.slow
def test_small_groups_share_a_job_and_results_are_stored_while_it_trains():
    arguments = *RUN, "shape=1,2,3,4", "act=wait", "fill=7", "--seeds", "2"
    with started(*arguments, "--streams", "8", "--measure-jobs", "2") as process:
        # Three groups fill six sevenths, and each has finished one of its two models.
        until(lambda: results() == 3)
        assert sorted(shape for shape, _ in events("training")) == ["1", "2", "3"]
        Path("go").touch()
        log, _ = process.communicate()
    assert process.returncode == 0, log
    trainers, measurers = ({pid for _, pid in events(kind)} for kind in ("training", "measuring"))
    assert len(trainers) == 1
    assert not trainers & measurers
    assert metric("square") == [1, 2, 4, 5, 9, 10, 16, 17]


@pytest.mark.slow
def test_ctrl_c_ends_every_process_and_finished_models_are_kept():
    arguments = *RUN, "shape=1,2", "act=wait", "--seeds", "2", "--streams", "2"
    with started(*arguments, "--measure-jobs", "1") as process:
        until(lambda: results() == 2)
        os.killpg(process.pid, signal.SIGINT)
        log, _ = process.communicate()
    assert process.returncode == 130
    assert "Traceback" not in log
    until(lambda: not any(is_alive(pid) for _, pid in events("training") + events("measuring")))
    Path("go").touch()
    experiments(*arguments)
    assert metric("square") == [1, 2, 4, 5]
    assert len(events("trained")) == len(events("measuring")) == 4


def test_ctrl_c_does_not_reach_a_worker_that_is_still_starting():
    worker = Worker(Folder(Path("out")), "cpu", 1, 0)
    worker.start(Assignment(0, Group(STUDY, "", [], {}, Known()), "measuring"))
    try:
        os.kill(worker._process.pid, signal.SIGINT)
        answer = worker.receive()
    finally:
        worker.kill()
    assert isinstance(answer, Done) and answer.failure is None


@pytest.mark.slow
@pytest.mark.parametrize("measure_jobs", [0, 1])
def test_a_failure_among_groups_that_share_is_its_own(measure_jobs):
    acts = "act=crash,fine,raise,diverge,exit,lose-device"
    experiments(*RUN, acts, "--streams", 8, "--measure-jobs", measure_jobs, code=1)
    assert [row["act"] for row in rows() if row["metric"] == "square"] == ["fine"]
    page = Path("out/report.html").read_text()
    for cause in ("signal 9", "broken", "diverged", "exited with code 3", "illegal memory access"):
        assert cause in page


@pytest.mark.slow
def test_a_group_that_runs_out_of_memory_in_company_is_trained_alone():
    experiments(*RUN, "act=crowded", "shape=1,2", "--streams", 2)
    assert metric("square") == [1, 4]
    assert len({pid for _, pid in events("training")}) == 2


@pytest.mark.slow
def test_a_measure_that_runs_out_of_memory_waits_for_the_training_to_end():
    with started(*RUN, "act=hungry,wait", "--seeds", "2", "--measure-jobs", "1") as process:
        until(lambda: events("starved") and events("waiting") and results())
        Path("go").touch()
        assert process.wait() == 0
    assert len(metric("square")) == 4


@pytest.mark.slow
def test_on_the_cpu_the_runs_of_one_group_are_measured_side_by_side():
    study = "run", "staged.py:on_cpu", "--out", "out", "act=meet", "power=2,3", "--seeds", "2"
    experiments(*study, "--measure-jobs", 2)
    # The runs of one model follow each other in one process.
    processes = metric("process")
    assert processes[:2] == processes[2:]
    assert processes[0] != processes[1]


@pytest.mark.slow
def test_a_full_disk_in_the_clerks_thread_stops_the_command_and_fails_no_run():
    assert "make room" in experiments(*RUN, "act=fill-disk", "--streams", 2, code=2)
    assert not results()


@pytest.mark.slow
def test_the_phases_add_up_to_the_time_of_the_command():
    log = experiments(*RUN, "act=step", "shape=1,2", "--streams", 2)
    timing = json.loads(Path("out/runs/timing.json").read_text())
    assert sum(timing["phases"].values()) == pytest.approx(timing["seconds"])
    assert timing["phases"].keys() >= {"steps", "measuring", "idle"}
    assert "The work took" in log


@pytest.mark.parametrize(
    ("devices", "on_cpu", "cores", "expected"),
    [
        (["cpu"], True, 16, Slots(["cpu"], 16)),
        (["cuda:0"], False, 16, Slots(["cuda:0"], 8, 8, ("cuda:0",))),
        (["cuda:0"], True, 16, Slots(["cuda:0"], 1, 8, ("cpu",) * 15)),
        (["cuda:0", "cuda:1"], False, 4, Slots(["cuda:0", "cuda:1"], 1, 8, ("cuda:0", "cuda:1"))),
        (["cuda:0"], True, 1, Slots(["cuda:0"], 1, 8)),
    ],
)
def test_a_gpu_gets_streams_and_the_spare_cores(devices, on_cpu, cores, expected, monkeypatch):
    monkeypatch.setattr(local, "cores", lambda: 16)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    group = Group("a study", "", [], ["a model"], {}, measure_on_cpu=on_cpu)
    assert keep_busy(Slots(devices, 1), Sharing(), [group], cores) == expected
