from pathlib import Path

import pytest
import torch

from dfa_experiments import ExperimentError
from dfa_experiments._execution import local
from dfa_experiments._execution.local import Slots
from dfa_experiments._execution.precision import settled
from dfa_experiments._execution.slurm import JobArray
from dfa_experiments._execution.slurm_settings import SlurmSettings
from dfa_experiments._planning.groups import Group, make_groups
from dfa_experiments._planning.plan import make_plan
from experiments_command import experiments


def groups(study, *arguments, jobs=1, device="cpu", **options):
    plan, _ = settled(make_plan(study, arguments, **options), None, [], Slots(["cpu"], 1))
    return make_groups(plan, plan.runs, jobs, device)


def sizes(*arguments, **options):
    return [(len(group.runs), len(group.models)) for group in groups(*arguments, **options)]


def test_a_gpu_takes_as_many_models_as_its_memory_and_their_width_allow(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)  # a login node

    def counts(*more, device="cuda"):
        found = sizes("icl-recurrent", "model=lstm-68k", *more, seeds=120, device=device)
        return [models for _, models in found]

    assert max(counts(device="cpu")) == 18
    assert counts() == [120]
    assert counts("model.width=256") == [60, 60]
    assert 18 <= max(counts("task.demo_steps=1500")) < 60


def test_small_groups_share_a_slurm_task_while_the_jobs_stay_busy():
    shares = [0.4, 0.4, 0.4, 0.5, None, 0.1, 2.0, 0.1]
    planned = {i: Group("", "", [], [], {}, share=share) for i, share in enumerate(shares)}

    def tasks(device="cuda", jobs=None, streams=None, most=100):
        array = JobArray(SlurmSettings(gpus=1), device, jobs, local.Sharing(streams))
        return [list(task) for task in array.tasks(planned, most)]

    assert tasks() == [[0, 1], [2, 3], [4], [5], [6], [7]]
    assert tasks(jobs=7) == [[0, 1], [2], [3], [4], [5], [6], [7]]
    assert tasks("cpu") == tasks(streams=1) == [[index] for index in planned]
    assert tasks(most=2) == [[0, 1, 4, 6], [2, 3, 5, 7]]


def test_the_papers_lstm_grid_is_24_groups_of_18():
    grid = "model=lstm-68k", "model.width=32,64,128,256", "model.layers=1,2", "curriculum=none"
    assert sizes("icl-sweep", *grid, "epochs=20", preset="paper") == [(18, 18)] * 24


def test_a_group_is_split_only_to_keep_every_job_busy():
    arguments = "icl-recurrent", "model=rnn-68k", "lr=1e-3,2e-3"
    assert sizes(*arguments, seeds=3) == [(6, 6)]
    assert sizes(*arguments, seeds=3, jobs=2) == [(3, 3), (3, 3)]
    assert sizes(*arguments, "batch_size=8,16", seeds=3, jobs=2) == [(6, 6), (6, 6)]


def test_runs_that_share_a_model_stay_together_however_many_jobs():
    arguments = "model=conv-attention", "curriculum=none", "epochs=1", "query_length=100,200,300"
    assert sizes("icl-length", *arguments, seeds=2, jobs=8) == [(3, 1), (3, 1)]


def test_an_option_that_changes_nothing_is_the_same_training():
    arguments = "model=transformer-52k", "curriculum=none", "model.dropout=0,0.0"
    assert sizes("icl-curriculum", *arguments) == [(2, 1)]


def test_every_variant_in_a_group_is_checked():
    with pytest.raises(ExperimentError, match="no non-member of the chosen lengths"):
        groups("extract-effectiveness", "language=tomita-4", "lengths=[0],[5,6,7]")


def test_a_dry_run_shows_the_groups_and_writes_nothing():
    shown = experiments("run", "icl-recurrent", "--seeds", 2, "--dry-run", "--out", "out")
    assert "group 3: rnn-68k on 3S3A (2 runs, 2 models)" in shown
    assert "seed=1 model=rnn-68k lr=0.001" in shown
    assert not Path("out").exists()


@pytest.mark.parametrize("jobs", [None, 1, 3, 8, 100])
def test_jobs_never_oversubscribe_the_cores(jobs, monkeypatch):
    monkeypatch.setattr(local, "cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    slots = local.share_machine("cpu", jobs)
    assert len(slots.devices) == min(jobs or 1, 8)
    assert 8 - len(slots.devices) < len(slots.devices) * slots.threads <= 8


def test_jobs_go_round_the_gpus(monkeypatch):
    monkeypatch.setattr(local, "cores", lambda: 8)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert local.share_machine("cuda", None).devices == ["cuda:0", "cuda:1"]
    assert local.share_machine("cuda", 3).devices == ["cuda:0", "cuda:1", "cuda:0"]
    assert local.share_machine("cuda:1", 2).devices == ["cuda:1", "cuda:1"]
