"""What `precision=auto` comes to, and the identity of its runs."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from dfa_experiments._base.records import Result
from dfa_experiments._execution import slurm
from dfa_experiments._execution.launch import _config, plan_in_folder, prepare
from dfa_experiments._planning.studies import find_study, study_names
from experiments_command import TINY, experiments
from test_stored_formats import COMMAND, STORED

PAPER = "icl-recurrent", "model=lstm-68k", "model.width=4", *TINY


@pytest.fixture
def cards(monkeypatch):
    def install(*majors):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(majors))
        monkeypatch.setattr(
            torch.cuda, "get_device_capability", lambda name: (majors[torch.device(name).index], 0)
        )
        sizes = SimpleNamespace(multi_processor_count=108, total_memory=40 * 10**9)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda name: sizes)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda name: "a card")
        monkeypatch.setattr("dfa_experiments._execution.local.cores", lambda: 8)

    return install


def planned(*more, device=None, executor="local", preset="paper", seeds=2):
    plan, folder = plan_in_folder(PAPER[0], [*PAPER[1:], *more], preset, seeds, Path("out"))
    return prepare(plan, folder, executor, device, None)


def precisions(launch):
    return {run.entry.settings["precision"] for run in launch.plan.runs}


def ids(launch):
    return [run.entry.id for run in launch.plan.runs]


def finish(launch, error=None):
    launch.folder.write_config(_config(launch, "a command"))
    for run_id in ids(launch):
        launch.folder.write_result(run_id, Result(error=error))


@pytest.mark.parametrize(
    ("majors", "device", "expected"),
    [
        ((9,), "cpu", "float32"),
        ((9,), "cuda", "bf16"),
        ((7,), "cuda", "float32"),
        ((8, 7), "cuda", "float32"),
        ((8, 7), "cuda:0", "bf16"),
    ],
)
def test_a_run_under_auto_is_the_run_of_the_precision_it_takes(cards, majors, device, expected):
    cards(*majors)
    auto, given = planned(device=device), planned(f"precision={expected}", device=device)
    assert precisions(auto) == {expected}
    assert ids(auto) == ids(given)
    assert auto.groups[0].models == given.groups[0].models
    assert ids(planned(f"precision=auto,{expected}", device=device)) == ids(auto)


def test_a_folder_keeps_its_precision_on_any_device(cards):
    cards(9)
    finish(planned())
    more = planned(device="cuda", seeds=3)
    assert precisions(more) == {"float32"}
    assert [run.entry.seed for group in more.groups for run in group.runs] == [2]
    assert "the folder's runs" in more.auto.reason

    beside = planned("precision=bf16", device="cuda")
    assert not {*ids(beside)} & {*ids(more)}
    finish(beside)
    assert not planned(device="cuda").groups

    shutil.rmtree("out")
    finish(planned(device="cuda"))
    assert not planned().groups
    assert "give precision=float32" in experiments(
        "run", *PAPER, "--preset", "paper", "--out", "out", code=2
    )


def test_a_quick_trial_or_a_failure_binds_nothing(cards):
    cards(9)
    finish(planned(preset="quick"))
    finish(planned(), error="broken")
    assert precisions(planned(device="cuda")) == {"bf16"}


def test_a_folder_of_the_first_release_keeps_its_runs_on_a_gpu(cards):
    cards(9)
    shutil.copytree(STORED, "out")
    command = *COMMAND, "query_length=30", "precision=auto", "--device", "cuda", "--out", "out"
    assert "1 already finished, 0 to do" in experiments(*command)
    (run,) = json.loads(Path("out/config.json").read_text())["runs"]
    assert (run["id"], run["settings"]["precision"]) == ("6c515d630bf59784", "float32")


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ((), "float32"),
        (("slurm.gpus=1",), "bf16"),
        (("slurm.gpus=1", "slurm.gpu_type=a100"), "bf16"),
        (("slurm.gpus=1", "slurm.gpu_type=rtx4090"), "bf16"),
        (("slurm.gpus=1", "slurm.gpu_type=V100-32gb"), "float32"),
        (("slurm.gpus=1", "slurm.constraint=tesla_t4"), "float32"),
    ],
)
def test_a_login_node_goes_by_the_gpu_that_is_asked_for(resources, expected):
    assert precisions(planned(*resources, executor="slurm")) == {expected}


def test_a_node_without_bf16_trains_nothing_under_that_name(cards):
    launch = planned("slurm.gpus=1", executor="slurm")
    cards(7)
    job = slurm._Job(launch.folder, "cuda", 1, launch.executor.assumes_bf16)
    job(dict(enumerate(launch.groups)))
    assert all("lacks" in launch.folder.result(run_id).error for run_id in ids(launch))
    assert not launch.folder.models.exists()


def test_a_studys_own_setting_of_that_name_is_left_alone():
    own = Path("toy.py").read_text().replace('text: str = "plain"', 'precision: str = "auto"')
    Path("own.py").write_text(own)
    assert " precision=auto " in experiments("run", "own.py:study", "--dry-run")


@pytest.mark.parametrize("name", study_names())
def test_paper_presets_have_auto_in_every_grid_or_in_none(name):
    assert len({grid.get("precision") for grid in find_study(name).paper.grids}) == 1
