from pathlib import Path

import pytest
from click.testing import CliRunner

from dfa_core import DFA, save
from dfa_experiments import InContextSettings
from dfa_experiments._cli.command import main
from dfa_experiments._planning.overrides import parse_overrides
from dfa_experiments._planning.plan import make_plan
from experiments_command import TOY, experiments


def planned(*arguments, target=TOY, **options):
    return [run.entry for run in make_plan(target, arguments, **options).runs]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1e-3,2e-3", ["1e-3", "2e-3"]),
        ("a{2,3}", ["a{2,3}"]),
        ("(a,b)*,[,]+", ["(a,b)*", "[,]+"]),
        ("'a,b',\"c\"", ["a,b", "c"]),
        (r"\(,\)", [r"\(", r"\)"]),
        ("it's,x=y", ["it's", "x=y"]),
        ("[(],[)]", ["[(]", "[)]"]),
        ("''", [""]),
    ],
)
def test_a_comma_sweeps_only_outside_brackets_and_quotes(text, expected):
    assert parse_overrides([f"key={text}"]) == {"key": expected}


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("text=007", "007"),
        ("text=[01]*", "[01]*"),
        ("text=none", "none"),
        ("count=1e4", 10000),
        ("flag=Yes", True),
        ("sizes=[2,3]", [2, 3]),
        ("sizes=[]", []),
        ("sizes=4", [4]),
        ("limit=None", None),
        ("extra.a=3", 3),
        ("extra.a=1e-3", 0.001),
        ("extra.a=True", True),
        ("extra.a=none", "none"),
        ("extra.a='3'", "3"),
        ("extra.a=[1,b]", [1, "b"]),
    ],
)
def test_a_value_is_read_by_its_settings_type(argument, expected):
    found = planned(argument)[0].settings[argument.partition("=")[0]]
    assert (found, type(found)) == (expected, type(expected))


def test_sweeps_cross_with_each_other_and_with_seeds():
    runs = planned("x=1,2", "count=3,4", seeds=2)
    assert [(r.settings["x"], r.settings["count"], r.seed) for r in runs] == [
        (x, count, seed) for x in (1, 2) for count in (3, 4) for seed in (0, 1)
    ]


def test_an_override_replaces_the_presets_sweep_in_every_grid():
    assert len(planned(preset="paper")) == 8
    runs = planned("x=5", preset="paper", seeds=1)
    assert [(r.settings["x"], r.settings.get("extra.depth")) for r in runs] == [(5, None), (5, 4)]


def test_a_run_is_named_by_its_resolved_settings_not_by_their_spelling():
    assert planned("x=1", "extra.a=1", "extra.b=2") == planned(
        "extra.b=2", "x=1.0,1e0", "extra.a=1"
    )
    assert planned()[0].id == planned("x=1")[0].id
    assert len({planned(*a)[0].id for a in ([], ["x=2"], ["extra.a=1"], ["flag=1"])}) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["icl-curiculum"], "Did you mean 'icl-curriculum'?"),
        (["icl-recurrent", "batchsize=3"], "Did you mean 'batch_size'?"),
        (["icl-recurrent", "model=lstm-68"], "Did you mean 'lstm-68k'?"),
        (["icl-recurrent", "model.layer=3"], "Did you mean 'model.layers'?"),
        (["icl-recurrent", "automata=unifrom"], "Did you mean 'uniform'?"),
        (["icl-recurrent", "lr=1e-3,fast"], "lr=fast"),
        (["icl-recurrent", "lr=nan"], "finite"),
        (["icl-recurrent", "epochs=0"], "epochs=0"),
        (["icl-recurrent", "task=5x5"], "like 5S5A"),
        (["icl-recurrent", "task=1S1A"], "automata"),
        (["icl-recurrent", "model.width=-1"], "width"),
        (["icl-recurrent", "model.seed=1"], "set by the study"),
        (["icl-recurrent", "precision=bf16"], "needs --device cuda"),
        (["icl-length", "model=transformer-52k", "model.position=learned"], "max_length"),
        (["quickstart", "language=tomita4x"], "Did you mean 'tomita-4'?"),
        ([TOY, "x"], "KEY=VALUE"),
        ([TOY, "x=1,"], "empty value"),
        ([TOY, "x=1", "x=2"], "given twice"),
        ([TOY, "text='a"], "never closes"),
        ([TOY, "seed=3"], "--seeds"),
        ([TOY, "slurm.partiton=a"], "Did you mean 'slurm.partition'?"),
        ([TOY, "slurm.gpus=1,2"], "cannot be swept"),
        ([TOY, "slurm.gpus=1"], "need --executor slurm"),
        (["extract-explain", "language=ab|c", "lengths=[1]"], "too few words"),
        ([TOY, "--device", "gpu"], "Unknown device"),
        ([TOY, "--device", "cuda:99"], "cuda:99"),
        ([TOY, "--seeds", "200000"], "the limit is 100,000"),
        (["toy.py"], "toy.py:study"),
        (["toy.py:studdy"], "Did you mean 'study'?"),
        (["toy.py:measure"], "not a Study"),
        (["absent.py:study"], "no file absent.py"),
    ],
)
def test_a_mistake_is_refused_by_name_before_any_work(arguments, message):
    assert message in experiments("run", *arguments, "--out", "out", code=2)
    assert not Path("out").exists()


STUDY_FILE = """\
study = "../toy.py:study"
seeds = 2

[settings]
x = [1, 2]
text = "é"

[extra]
depth = 3
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_toml_file_plans_what_the_command_line_would(encoding, newline):
    Path("files").mkdir()
    Path("files/s.toml").write_text(STUDY_FILE, encoding=encoding, newline=newline)
    assert planned(target="files/s.toml") == planned("x=1,2", "text=é", "extra.depth=3", seeds=2)
    assert planned("x=9", target="files/s.toml", seeds=1) == planned(
        "x=9", "text=é", "extra.depth=3"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds = 1", "naming its study"),
        ('study = "icl-solver"\nseed = 2', "Did you mean 'seeds'?"),
        ('study = "icl-solver"\nsamples = 2', "under [settings]"),
        ('study = "icl-solver"\nseeds = [0, 1]', "number of seeds"),
        ('study = "icl-solver"\npreset = "papr"', "Did you mean 'paper'?"),
        ('study = "icl-solver"\n[settings]\nsamples = []', "empty list"),
        ('study = "icl-solver"\n[settings]\nsamples = true', "should be a number"),
        ('study = "icl-solver"\n[settings]\nsamples = ', "s.toml: Invalid value"),
    ],
)
def test_a_bad_toml_file_is_refused_with_its_cause(text, message):
    Path("s.toml").write_text(text)
    assert message in experiments("run", "s.toml", code=2)


def test_only_a_setting_that_takes_a_file_is_read_from_the_toml_files_folder():
    Path("files").mkdir()
    save(DFA.from_regex("(01)*"), "files/mine.json")
    Path("files/a.toml").write_text('study = "../toy.py:study"\n[settings]\ntext = "mine.json"')
    assert planned(target="files/a.toml") == planned("text=mine.json")
    Path("files/b.toml").write_text('study = "quickstart"\n[settings]\nlanguage = "mine.json"')
    assert planned(target="files/b.toml") == planned(
        "language=files/mine.json", target="quickstart"
    )


def test_a_subclass_keeps_its_own_default_rate():
    class Slow(InContextSettings):
        lr: float = 1e-5

    assert (InContextSettings(model="lstm-68k").lr, Slow(model="lstm-68k").lr) == (5e-3, 1e-5)


def test_an_override_finds_its_grid_in_any_letter_case():
    assert planned("task=5s5a", target="icl-solver") == planned("task=5S5A", target="icl-solver")
    (other,) = planned("task=4S4A", target="icl-solver")
    assert other.settings["query_length"] is None


def test_a_models_option_picks_the_presets_runs_that_have_it():
    def sizes(width):
        runs = planned("model=transformer-52k", f"model.width={width}", target="icl-sweep")
        return {(run.settings["model.width"], run.settings["model.heads"]) for run in runs}

    assert sizes(64) == {(64, 4)}
    assert sizes(16) == {(16, 2), (16, 4)}


def test_a_needs_that_fails_is_named():
    with Path("toy.py").open("a") as file:
        file.write("odd = Study(name='o', summary='', settings=Toy, measure=measure, needs=max)\n")
    Path("toy.py").rename("odd.py")
    assert "`needs` must return a list" in experiments("run", "odd.py:odd", code=2)


def test_list_shows_studies_and_their_settings():
    assert "quickstart" in experiments("list")
    listed = experiments("list", TOY)
    assert "The number to square." in listed
    assert "1.0, 2.0, 3.0" in listed
    assert "Runs: 1 in quick, 8 in paper." in listed


@pytest.mark.parametrize(
    "setting",
    [
        "task=99S50A",
        "task.demo_steps=1000000000",
        "train_samples=1000000000",
        "model.width=20000",
        "model.layers=1000000",
    ],
)
def test_a_size_beyond_the_limits_is_refused_while_planning(setting):
    refusal = experiments("run", "icl-recurrent", setting, "--out", "out", code=2)
    assert "too large" in refusal and "limit" in refusal
    assert not Path("out").exists()


def test_a_terminal_gets_no_control_character_and_no_crash_on_greek():
    arguments = ["run", TOY, "text=\x1b[2Jε", "act=fine,raise", "--out", "out"]
    result = CliRunner(charset="cp1252").invoke(main, arguments, catch_exceptions=False)
    assert r"\x1b[2J\u03b5" in result.stdout
    assert "\x1b" not in result.output
