"""What a run rests on besides its settings: data files, helpers, and options left at defaults."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from dfa_experiments import run_study
from dfa_experiments._base.user_code import load_object
from dfa_experiments._execution.launch import _config, plan_in_folder, prepare
from dfa_experiments._tasks.source import forget_tasks
from dfa_experiments._work import sequence_model
from experiments_command import in_this_process

TASK = """
import sys
from pathlib import Path
from types import SimpleNamespace
import numpy as np
from dfa_experiments import Task
sys.path.insert(0, str(Path(__file__).with_name("lib")))
import sizes

def make(seed, rows=8):
    label = int(Path(__file__).with_name("label.txt").read_text())
    tokens = np.random.default_rng(seed).integers(2, size=(rows, sizes.LENGTH))
    data = SimpleNamespace(tokens=tokens, lengths=np.full(rows, sizes.LENGTH),
                           positions=np.zeros((rows, 1), int), targets=np.full((rows, 1), label))
    return Task(vocab_size=2, num_classes=2, train=data, validation=data,
                metrics={"label": lambda *_: label})
"""
MODEL = """
import functools, json, sys
from pathlib import Path
from safetensors.torch import load_file
from torch import nn
from seq_models import TokenModel
EARLY = Path("early.txt").read_text()

@functools.cache
def slope():
    return json.loads(Path("slope.json").read_text())

def make(vocab_size, num_classes, width=2):
    sys.path.insert(0, "far")
    import blocks
    block = nn.Sequential(blocks.block(), nn.LeakyReLU(slope()))
    model = TokenModel(block, width=width, vocab_size=vocab_size, num_classes=num_classes)
    model.register_buffer("table", load_file("table.safetensors")["table"])
    return model
"""
STUDY = """
from dfa_experiments import InContextSettings, Settings, Study
training = InContextSettings(task="task.py:make", model="gru").training
study = Study(name="own", summary="", settings=Settings, measure=lambda *_: None,
              needs=lambda settings, seed: [training(seed)])
"""
FILES = {
    "task.py": TASK,
    "model.py": MODEL,
    "study.py": STUDY,
    "lib/sizes.py": "LENGTH = 4",
    "far/blocks.py": "from torch import nn\ndef block(): return nn.Tanh()",
    "label.txt": "0",
    "early.txt": "a",
    "slope.json": "0.1",
}
OWN = "task=task.py:make", "model=model.py:make", "lr=0.01"


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            Path(name).write_text(content)
        else:
            save_file({"table": torch.tensor(content)}, name)


@pytest.fixture(autouse=True)
def own_files(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("dfa_experiments._execution.launch.run_in_workers", in_this_process)
    write(FILES | {"table.safetensors": [1.0]})
    yield
    for name in ("sizes", "blocks", "utils", "drawing"):
        sys.modules.pop(name, None)


def planned(*arguments, study="icl-compare", out="out"):
    """The run ids, and the models' keys and contents. The folder notes the command."""
    plan, folder = plan_in_folder(study, arguments, None, None, Path(out))
    launch = prepare(plan, folder, "local", "cpu", None)
    folder.write_config(_config(launch, ""))
    for run in launch.plan.runs:
        folder.run(run.entry.id).mkdir(parents=True, exist_ok=True)
    models = {key: content for group in launch.groups for key, content in group.models.items()}
    return {run.entry.id for run in launch.plan.runs}, set(models), set(models.values())


@pytest.mark.parametrize(
    "edit",
    [
        {"label.txt": "1"},
        {"lib/sizes.py": "LENGTH = 14"},
        {"far/blocks.py": "from torch import nn\ndef block(): return nn.Sigmoid()"},
        {"early.txt": "b"},
        {"slope.json": "0.2"},
        {"table.safetensors": [2.0]},
    ],
    ids=lambda edit: next(iter(edit)),
)
def test_an_edit_makes_other_runs_and_models_until_it_is_undone(edit):
    before = planned(*OWN)
    write(edit)
    assert all(old.isdisjoint(new) for old, new in zip(before, planned(*OWN), strict=True))
    assert planned(*OWN, out="new")[2].isdisjoint(before[2])
    write(FILES | {"table.safetensors": [1.0]})
    assert planned(*OWN) == before


def test_a_model_that_needs_its_width_from_the_sizing_hides_no_edit():
    write({"model.py": MODEL.replace("width=2", "width")})
    before = planned(*OWN, "parameters=50")
    write({"slope.json": "0.2"})
    assert planned(*OWN, "parameters=50")[0] != before[0]


def test_a_file_that_only_other_options_read_makes_no_difference():
    code = MODEL.replace("width=2", "file, width=2")
    write({"model.py": code.replace("slope())", "len(Path(file).read_text()))")})
    both = planned(*OWN, "model.file=early.txt,slope.json")
    assert planned(*OWN, "model.file=slope.json")[0] < both[0]


def test_comments_and_a_move_of_the_files_cost_nothing(monkeypatch):
    before = planned(*OWN)
    write({name: f"# A note.\n{text}" for name, text in FILES.items() if name.endswith(".py")})
    assert planned(*OWN) == before
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("moved")))
    assert planned(*OWN) == before


def test_a_study_is_run_again_when_data_that_only_its_needs_name_is_edited():
    before = planned(study="study.py:study")
    assert planned(study="study.py:study") == before
    write({"label.txt": "1"})
    assert planned(study="study.py:study")[0] != before[0]


@pytest.mark.slow
def test_edited_data_is_trained_on_anew_and_never_pooled():
    def run(out, seeds):
        settings = {"task": "task.py:make", "model": "rnn-68k", "model.width": 2, "lr": 0.3}
        rows = run_study("icl-compare", settings | {"epochs": 8}, out=out, seeds=seeds).rows
        assert {row["value"] for row in rows if row["metric"] == "accuracy (validation)"} == {1}
        return [(r["task"], r["seed"], r["value"]) for r in rows if r["metric"][:7] == "label ("]

    run("out", 1)
    write({"label.txt": "1"})
    run("new", 1)
    (old, *kept), (new, *first), (same, *second) = run("out", 2)
    assert old != new == same and [kept, first, second] == [[0, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize("edit", [{"label.txt": "1"}, {"slope.json": "0.2"}])
def test_an_edit_after_the_command_started_fails_its_runs(edit):
    plan, folder = plan_in_folder("icl-compare", OWN, None, None, Path("out"))
    groups = prepare(plan, folder, "local", "cpu", None).groups
    write(edit)
    forget_tasks()
    try:
        in_this_process(dict(enumerate(groups)), folder)
        error = folder.result(plan.runs[0].entry.id).error
    except ValueError as raised:
        error = str(raised)
    assert "the command started" in error


def test_two_files_each_get_their_own_helper_of_the_same_name():
    code = "import drawing\ndef late():\n    import utils\n    return drawing.NAME, utils.NAME"
    for name in "ab":
        helpers = {"utils.py": f"NAME = {name!r}", "drawing.py": "from utils import NAME"}
        write({f"{name}/{file}": text for file, text in (helpers | {"task.py": code}).items()})
    a, b = load_object("a/task.py:late"), load_object("b/task.py:late")
    assert [a(), b(), a()] == [("a", "a"), ("b", "b"), ("a", "a")]


def test_the_same_code_beside_other_data_is_another_task():
    write({f"{place}/{name}": text for place in "ab" for name, text in FILES.items()})
    write({"b/label.txt": "1"})
    found = planned("task=a/task.py:make,b/task.py:make", "model=gru", "lr=0.01")
    assert [len(part) for part in found] == [2, 2, 2]


@pytest.mark.parametrize(
    ("task", "option", "other"),
    [
        ("task.py:make", "task.rows=8", "9"),
        ("3S3A", "task.query_steps=30", "9"),
        ("3S3A", "model.layers=2", "1"),
    ],
)
def test_an_option_at_its_default_is_the_same_run(task, option, other):
    command = f"task={task}", "model=gru", "lr=0.01"
    (left_out,), *_ = planned(*command)
    assert left_out in planned(*command, f"{option},{other}")[0]
    assert planned(*command)[0] == {left_out}
    key, value = option.split("=")
    runs = json.loads(Path("out/config.json").read_text())["runs"]
    assert sorted(str(run["settings"][key]) for run in runs) == sorted([value, other])


def test_a_factory_that_gives_build_model_no_seed_still_differs_by_seed():
    write({"own.py": "import seq_models\ndef make(**k): return seq_models.build_model('gru', **k)"})
    first, again, second = (
        next(sequence_model.build("own.py:make", {}, (2, 2), seed).parameters()).detach()
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, second)
