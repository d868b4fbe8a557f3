"""`--estimate`. How near it comes is a matter of timing, which no test asserts."""

import re
import shutil
from pathlib import Path

import pytest
import torch

from dfa_experiments._api.work import Estimate
from dfa_experiments._execution.estimates import span
from dfa_experiments._work.in_context import InContextTraining
from experiments_command import TINY, TOY, experiments
from test_stored_formats import COMMAND, STORED

RUN = "run", "icl-recurrent", *TINY, "model=lstm-68k", "--out", "out"


def test_it_times_a_training_and_writes_nothing(workdir):
    shown = experiments(*RUN, "model.width=8", "--dry-run", "--estimate")
    assert re.search(r"group 1: \d:\d\d:\d\d and \d+ MB, lstm-68k width=8 on 3S3A", shown)
    assert "if no run stops early" in shown
    assert not Path("out").exists()
    assert not (workdir.parent / "cache").exists()


def test_groups_add_up_within_a_job_and_overlap_between_jobs(monkeypatch):
    def a_minute_each(works, device):
        return Estimate(60 * len(works), 10**9 * works[0].settings.batch_size)

    monkeypatch.setattr(InContextTraining, "estimate", a_minute_each)
    monkeypatch.setattr("dfa_experiments._execution.local.cores", lambda: 8)
    command = *RUN, "batch_size=2,3,4", "--seeds", 2, "--estimate"
    assert "about 0:06:00 on cpu if no run stops early, and up to 4.0 GB" in experiments(*command)
    assert "about 0:04:00" in experiments(*command, "--jobs", 2)
    assert span([5, 1, 1, 4], jobs=2) == 6


def test_what_is_trained_already_costs_nothing():
    shutil.copytree(STORED, "out")
    shown = experiments(*COMMAND, "query_length=31", "--out", "out", "--estimate")
    assert "1 to do" in shown
    assert "There is nothing to train." in shown
    assert "There is nothing to train." in experiments("run", TOY, "--estimate")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_login_node_cannot_time_a_gpu():
    command = *RUN, "--executor", "slurm", "slurm.gpus=1", "--estimate"
    assert "which has no such GPU" in experiments(*command, code=2)
