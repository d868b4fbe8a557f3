"""Equal tuning, options for each model, and equal sizes."""

import math
from pathlib import Path

import pytest

from dfa_experiments import InContextSettings, load_results
from dfa_experiments._base.records import Metric, Result
from dfa_experiments._planning.plan import make_plan
from dfa_experiments._planning.tuning import unsettled, widened
from dfa_experiments._storage.folder import Folder
from dfa_experiments._work import sequence_model
from experiments_command import experiments, in_this_process, metric, rows

OWN = """
from types import SimpleNamespace
import numpy as np
from torch import nn
from dfa_experiments import Answer, InContextSettings, Study, Task

def make(vocab_size, num_classes, width=8):
    if width % 3:
        raise ValueError("3 must divide the width")
    return nn.Sequential(nn.Embedding(vocab_size, width), nn.Linear(width, num_classes))

def fixed(vocab_size, num_classes):
    return nn.Embedding(vocab_size, num_classes)

class Mixer(nn.Linear):
    def __init__(self, width):
        super().__init__(width, width)

def task(seed, noise=False):
    rng = np.random.default_rng(seed)
    def draw(rows):
        tokens = rng.integers(4, size=(rows, 2))
        targets = rng.integers(4, size=(rows, 1)) if noise else 3 - tokens[:, 1:]
        at = np.ones((rows, 1), int)
        return SimpleNamespace(tokens=tokens, lengths=2 * at[:, 0], positions=at, targets=targets)
    return Task(vocab_size=4, num_classes=4, train=draw(48), validation=draw(50),
                tests={"": draw(200)}, baselines={"zeros": lambda data: 0 * data.targets})

def measure(settings, run):
    run.record("steps", len(run.trained(settings.training(run.seed)).histories[0].losses))

study = Study(name="own", summary="", settings=InContextSettings, measure=measure,
              needs=lambda settings, seed: [settings.training(seed)])
"""
GRID = {0.001, 0.003, 0.01}


@pytest.fixture(autouse=True)
def own(monkeypatch):
    Path("own.py").write_text(OWN)
    monkeypatch.setattr("dfa_experiments._execution.launch.run_in_workers", in_this_process)


def planned(study, *arguments, **more):
    return [run.entry for run in make_plan(study, arguments, seeds=1, **more).runs]


def rates(study, *arguments, **more):
    found = {}
    for run in planned(study, *arguments, **more):
        found.setdefault(run.settings["model"].partition("@")[0], set()).add(run.settings["lr"])
    return found


def test_a_users_model_beside_built_in_ones_gets_the_same_rates():
    both = "task=parity", "model=own.py:fixed,deltanet"
    assert rates("state-tracking", *both) == {"own.py:fixed": GRID, "deltanet": GRID}
    assert rates("own.py:study", *both) == {"own.py:fixed": GRID, "deltanet": GRID}
    assert rates("state-tracking", *both, "lr=0.5") == {"own.py:fixed": {0.5}, "deltanet": {0.5}}
    assert rates("state-tracking", "task=parity", "model=deltanet") == {"deltanet": {0.1}}
    assert rates("icl-length", "model=gru,decoder(mixers=[own.py:Mixer])")["gru"] == GRID
    assert rates("icl-sweep", "model=own.py:fixed,gru")["gru"] == {0.001, 0.005}


def test_icl_compare_tunes_unless_the_folder_began_without():
    assert rates("icl-compare", "model=gru") == {"gru": GRID}
    assert rates("icl-compare", "model=gru", "lr=default") == {"gru": {0.005}}
    (old,) = planned("icl-compare", "model=gru", "lr=default")
    old.release, old.given = "0.2.0", []
    assert rates("icl-compare", "model=gru", stored=[old]) == {"gru": {0.005}}


def test_options_in_brackets_are_for_their_model_alone():
    runs = planned("icl-compare", "model=deltanet(negative=true, layers=1),gru", "model.layers=3")
    assert {(r.settings["model.layers"], r.settings.get("model.negative")) for r in runs} == {
        (1, True),
        (3, None),
    }
    alike = ["model=deltanet(negative=true)"], ["model=deltanet", "model.negative=true"]
    assert planned("icl-compare", *alike[0]) == planned("icl-compare", *alike[1])
    Path("files").mkdir()
    Path("files/s.toml").write_text(
        'study = "icl-compare"\n[settings]\nmodel = "decoder(mixers=[../own.py:Mixer,attention])"'
    )
    mixers = planned("files/s.toml")[0].settings["model.mixers"]
    assert [mixer.partition("@")[0] for mixer in mixers] == ["own.py:Mixer", "attention"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model=gru(layers)"], "Cannot read the model"),
        (["model=gru(layers=1"], "Cannot read the model"),
        (["model=gru(layers=1,2)"], "with one value"),
        (["model=gru(layers=1,layers=2)"], "once"),
        (["model=gru(layer=1)"], "Did you mean 'model.layers'?"),
        (["model=gru(layer=1)", "parameters=900"], "Did you mean 'model.layers'?"),
        (["model=gru(width=4)", "parameters=900"], "not both"),
        (["model=own.py:fixed", "parameters=900"], "must take `width`"),
    ],
)
def test_a_bad_model_is_refused(arguments, message):
    assert message in experiments("run", "icl-compare", *arguments, "--dry-run", code=2)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        *((name, {}) for name in ("transformer-52k", "gru", "deltaproduct", "own.py:make")),
        ("decoder", {"mixers": ["own.py:Mixer", "attention"]}),
    ],
)
def test_every_model_is_sized_alike(model, options):
    settings = InContextSettings(model=model, model_options=options, parameters=20_000)
    sized = settings.training(0).settings.model_options
    built = sequence_model.build(model, sized, settings._sizes(), 0)
    assert math.isclose(sum(p.numel() for p in built.parameters()), 20_000, rel_tol=0.03)


def test_a_size_out_of_reach_is_said():
    with pytest.warns(match="No width gives gru about 5 parameters"):
        InContextSettings(model="gru", parameters=5).training(0)


def test_the_grid_is_widened_and_a_repeated_command_finds_it_done():
    command = "run", "own.py:study", "task=own.py:task", "model=own.py:fixed", "lr=auto"
    command += "epochs=2", "--out", "out"
    assert "at an edge, the next is tried" in experiments(*command)
    # So few steps want the highest rate. The study records no validation figure itself.
    assert [(row["lr"], row["chosen"]) for row in rows()] == [
        *((rate, "false") for rate in ("0.001", "0.003", "0.01", "0.03", "0.1")),
        ("0.3", "true"),
    ]
    assert "6 runs, 6 already finished" in experiments(*command)
    assert not {"train_samples", "automata", "stage_gap", "parameters"} & rows()[0].keys()


def test_a_rate_that_diverges_is_no_failure_where_another_trains():
    plan, folder = make_plan("icl-compare", ["model=gru"]), Folder(Path("out"))
    low, middle, high = (run.entry.id for run in plan.runs)
    for run in (low, middle, high):
        folder.write_result(run, Result(error="Training failed: the loss is NaN"))
    assert unsettled(plan, folder) == [low, middle, high]
    assert widened(plan, folder).runs == plan.runs
    folder.write_result(low, Result(metrics={"validation accuracy": Metric(value=0.5)}))
    folder.write_result(middle, Result(error="KeyError"))
    assert unsettled(plan, folder) == [middle]
    assert widened(plan, folder).runs[-1].entry.settings["lr"] == 0.0003


@pytest.mark.slow
def test_any_studys_measure_runs_on_each_snapshot_of_one_training():
    settings = "task=own.py:task", "model=own.py:fixed", "lr=0.3", "max_steps=16", "snapshots=3"
    experiments("run", "icl-compare", *settings, "snapshot=all", "--out", "out")
    assert len(list(Path("out/runs/models").iterdir())) == 1
    steps, accuracies = metric("steps"), metric("accuracy")
    assert (steps[0], steps[2], accuracies[2]) == (0, 16, 1)
    assert accuracies[0] < 1
    assert metric("test rows seen in training")[0] > 0.8  # There are only 16 rows.
    assert "needs snapshots=4" in experiments("run", "icl-compare", "snapshot=3", code=2)


@pytest.mark.slow
def test_a_comparison_finds_a_true_gain_and_none_in_noise():
    command = "run", "icl-compare", "task=own.py:task", "task.noise=false,true", "epochs=8"
    experiments(*command, "model=own.py:make", "parameters=80", "lr=0.003,0.1", "--out", "out")
    results = load_results("out")
    assert {(a["task.noise"], a["verdict"]) for a in results.answers} == {
        (False, "yes"),
        (True, "unclear"),
    }
    chosen = [row for row in results.rows if row["chosen"] and not row["task.noise"]]
    figures = {row["metric"]: row["value"] for row in chosen}
    assert (figures["exact match"], figures["parameters"]) == (1, 8 * 9 + 4)
    points = [p for p in results.curves if p["run"] == chosen[0]["run"] and "length" in p["curve"]]
    assert [(point["x"], point["y"]) for point in points] == [(2, 1)]
    assert Path("out/figures/accuracy-against-length.svg").is_file()
