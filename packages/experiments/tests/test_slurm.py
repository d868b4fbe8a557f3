import os
import signal
from itertools import islice
from pathlib import Path

import pytest

from experiments_command import TINY, TOY, calls, experiments, metric, started, until, values
from local_slurm import cluster, slurm
from test_trainings import OWN_MODEL

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("one_node")]

RUN = "run", TOY, "--out", "out", "--executor", "slurm"


@pytest.fixture(scope="module")
def one_node():
    with cluster():
        yield


def jobs():
    return slurm("squeue", "--noheader", "--array", "--format=%i").split()


def test_an_array_gets_its_resources_and_one_failure_stops_no_other():
    resources = "slurm.partition=urgent", "slurm.gpus=1", "slurm.time=17", "--device", "cpu"
    with started(*RUN, "act=wait,crash,fine", *resources) as process:
        until(calls, 60)
        assert [job.partition("_")[2] for job in sorted(jobs())] == ["0", "1", "2"]
        shown = slurm("scontrol", "show", "job", min(jobs()))
        for expected in ("Partition=urgent", "TimeLimit=00:17:00", "gpu:1", "Requeue=1"):
            assert expected in shown
        Path("go").touch()
        assert process.wait() == 1
    assert (metric("square"), metric("failed")) == ([1, 1], [1])


@pytest.mark.parametrize("cause", ["pre-emption", "time limit"])
def test_a_job_that_is_taken_off_its_node_is_requeued(cause):
    with started(*RUN, "act=wait", "slurm.cpus=2") as process:
        until(calls, 60)
        (job,) = jobs()
        if cause == "pre-emption":
            slurm("sbatch", "--partition=urgent", "--cpus-per-task=2", "--wrap=true")
        else:
            slurm("scancel", "--signal=USR2", job)
        # Slurm holds a requeued job for `cred_expire` seconds, and that must not be cut short:
        # a node refuses a job that starts again in the second in which it was killed.
        until(lambda: len(calls()) == 2 or process.poll() is not None)
        assert len(calls()) == 2, process.stdout.read()
        Path("go").touch()
        assert process.wait() == 0
    assert metric("square") == [1]


def test_jobs_outlive_a_killed_command_and_are_not_submitted_twice():
    with started(*RUN, "act=wait"):
        until(calls, 60)
    assert "scancel --name=" in experiments("run", TOY, "--out", "out", code=2)
    with started(*RUN, "act=wait") as process:
        until(lambda: "Waiting for the Slurm jobs" in process.stdout.readline())
        Path("go").touch()
        assert process.wait() == 0
    assert (len(calls()), metric("square")) == (1, [1])


def test_ctrl_c_cancels_the_array():
    with started(*RUN, "act=wait", "x=1,2,3") as process:
        until(calls, 60)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    until(lambda: not jobs(), 30)


def test_slurms_refusal_is_passed_on():
    assert "partition" in experiments(*RUN, "slurm.partition=absent", code=2).lower()
    experiments("run", TOY, "--out", "out")


def test_a_users_model_trains_on_slurm_as_it_does_locally(monkeypatch):
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", "off")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    Path("clustered.py").write_text(OWN_MODEL)
    command = "run", "icl-recurrent", *TINY, "model=clustered.py:make", "epochs=2", "--seeds", 2
    experiments(*command, "--out", "out", "--executor", "slurm")
    experiments(*command, "--out", "local")
    assert values("out") == values("local")


def test_a_sites_options_and_variables_reach_the_job(monkeypatch):
    variables = {"SBATCH_PARTITION": "urgent", "SBATCH_ACCOUNT": "site", "SBATCH_JOB_NAME": "mine"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    gpu = "slurm.gpus=1", "slurm.gpu_type=tiny", "--device", "cpu"
    others = "slurm.account=lab", "slurm.constraint=fast", "slurm.options=--comment=hello --nice=3"
    with started(*RUN, "act=wait", *gpu, *others) as process:
        until(lambda: calls() or process.poll() is not None, 60)
        assert calls(), process.stdout.read()
        shown = slurm("scontrol", "show", "job", *jobs())
        Path("go").touch()
        assert process.wait() == 0
    wanted = "Partition=urgent Account=lab Features=fast Comment=hello Nice=3 gpu:tiny:1"
    assert [text for text in wanted.split() if text not in shown] == []
    assert "wckey" not in next(Path("out/runs/slurm").glob("*.sh")).read_text()


def test_the_users_squeue_variables_hide_no_job():
    hiding = os.environ | {"SQUEUE_STATES": "FAILED", "SQUEUE_PARTITION": "urgent"}
    with started(*RUN, "act=wait"):
        until(calls, 60)
    with started(*RUN, "act=wait", env=hiding) as process:
        assert "Waiting for the Slurm jobs" in process.stdout.readline() + process.stdout.readline()
        Path("go").touch()
        assert process.wait() == 0
    assert len(calls()) == 1


def test_more_groups_than_an_array_may_have_share_its_tasks():
    experiments(*RUN, "x=1,2,3,4,5,6")
    assert sorted(metric("square")) == [1, 4, 9, 16, 25, 36]


def test_a_pending_job_shows_slurms_reason():
    with started(*RUN, "slurm.options=--hold") as process:
        assert any("pending: JobHeldUser" in line for line in islice(process.stdout, 2))
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130


def test_a_damaged_record_of_jobs_is_dropped_once_the_queue_is_empty():
    until(lambda: not jobs(), 30)
    experiments(*RUN)
    Path("out/runs/slurm/jobs.json").write_bytes(bytes(40))
    assert "jobs.json is damaged" in experiments(*RUN, "x=2")
