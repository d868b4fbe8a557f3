import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from adapter_models import transformer, wordpiece, words_up_to
from dfa_core import DFA, load, save
from lstar_extract import HuggingFaceClassifier
from lstar_extract._cli import main

RULES = """
def even(words):
    return [word.count("1") % 2 == 0 for word in words]

def named(words):
    return ["even" if label else "odd" for label in even(words)]

def last(words):
    return [word[-1] if word else "none" for word in words]

def large(words):
    return [int("".join(word) or "0", 2) % 41 < 9 for word in words]

def impatient(words, calls=[]):
    calls.append(1)
    if len(calls) == 9:
        raise KeyboardInterrupt
    return even(words)

def broken(words):
    return [1 / 0]

number = 3
"""
EVEN = DFA.from_regex("(0|10*1)*").minimize()


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("user_rules.py").write_text(RULES)
    yield
    sys.modules.pop("user_rules", None)


def run(model, *options, alphabet="0,1"):
    budget = ["--time-limit", "none", "--max-queries", "8000"]
    arguments = [model, "--alphabet", alphabet, *budget, *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def written():
    return {path.name: path.read_bytes() for path in Path("extraction").iterdir()}


def row(result, name):
    return next(line for line in result.stdout.splitlines() if line.startswith(name))


@pytest.mark.parametrize("model", ["user_rules:even", "./user_rules.py:even"])
def test_a_function_becomes_an_automaton_in_every_format(model):
    result = run(model)
    assert result.exit_code == 0
    assert set(written()) == {"automaton.json", "automaton.dot", "automaton.svg", "report.html"}
    assert load("extraction/automaton.json") == load("extraction/automaton.dot") == EVEN
    assert "('0', '1', '0', '1')" in result.stderr
    assert "labelling" in result.stderr
    assert "100%" in row(result, "Automaton and model")


def test_a_saved_classifier_is_opened_and_its_encoding_shown():
    transformer().save_pretrained("bert")
    wordpiece().save_pretrained("bert")
    words = words_up_to(4, ["good", "bad"], shortest=1)
    labels = HuggingFaceClassifier("bert")(words)
    lines = [f"{' '.join(w)},{int(y == 'glad')}" for w, y in zip(words, labels, strict=True)]
    Path("words.csv").write_text("\n".join(["word,label", *lines]))
    result = run("bert", "--words", "words.csv", "--max-queries", "200", alphabet="good, bad")
    assert "[CLS] good good [SEP]" in result.stderr
    assert set(load("extraction/automaton.json").labels) <= {"sad", "glad"}
    assert "(accuracy) 100%" in " ".join(row(result, "Model and word file").split())


@pytest.mark.parametrize(
    ("model", "options", "spelling"),
    [
        ("even", [], ("0", "1")),
        ("named", [], ("odd", "even")),
        ("named", [], ("ODD", "Even")),
        ("even", ["--accept", "False"], ("0", "1")),
        ("named", ["--accept", "even"], ("odd", "even")),
        ("named", ["--accept", "even"], ("no", "yes")),
    ],
)
@pytest.mark.parametrize(("flipped", "rate"), [(False, "100%"), (True, "0.00%")])
def test_a_labelled_file_gives_both_accuracies(model, options, spelling, flipped, rate):
    words = words_up_to(7, "01", shortest=1)
    lines = [f"{''.join(w)},{spelling[EVEN.accepts(w) != flipped]}" for w in words]
    Path("words.csv").write_text("\n".join(["word,label", *lines]))
    result = run(f"user_rules:{model}", "--words", "words.csv", *options)
    for name in ("Model and word file", "Automaton and word file"):
        assert row(result, name).split()[5] == rate
        assert name.encode() in written()["report.html"]


def test_labels_that_mean_nothing_to_the_model_give_no_accuracy():
    Path("words.csv").write_text("word,label\n" + "".join(f"{n:b},cat\n" for n in range(30)))
    result = run("user_rules:named", "--words", "words.csv")
    assert "do not match the model's" in result.stdout
    assert "(accuracy)" not in result.stdout


def test_a_label_that_the_model_never_gives_is_named():
    lines = [f"{n:b},{'odd' if n % 2 else 'evn'}" for n in range(30)]
    Path("words.csv").write_text("\n".join(["word,label", *lines]))
    assert "['evn'] match none" in run("user_rules:named", "--words", "words.csv").stdout


def test_the_target_is_a_regex_or_a_file():
    save(EVEN, "even.json")
    assert "equivalent to the target" in run("user_rules:even", "--target", "even.json").stdout
    assert "  11  (model: True, target: False)" in run("user_rules:even", "--target", "0*").stdout


def test_the_alphabet_is_a_csv_row_and_its_symbols_stay_text():
    result = run("user_rules:last", alphabet='[/red],"a,b"," ",:smile:')
    assert load("extraction/automaton.json").alphabet == ("[/red]", "a,b", " ", ":smile:")
    assert "[/red] a,b ' ' :smile:" in result.stderr


def test_a_new_result_leaves_no_file_of_the_old_one():
    run("user_rules:large", "--max-queries", "30000")
    assert load("extraction/smaller.json").num_states <= 30
    assert load("extraction/automaton.json").num_states == 41
    run("user_rules:even")
    assert not {"smaller.json", "smaller.svg"} & set(written())


def test_an_interrupt_still_writes_the_best_automaton():
    assert "interrupted" in run("user_rules:impatient").stdout
    assert b"interrupted" in written()["report.html"]


def test_bad_input_gets_a_short_message_and_leaves_earlier_results_whole():
    run("user_rules:even")
    before = written()
    Path("foreign.txt").write_text("01\n012\n")
    Path("faulty.py").write_text("\nimport absent_library")
    Path("other").mkdir()
    Path("other/report.html").write_text("mine")
    for arguments, message in [
        (["absent:even"], "no module 'absent'"),
        (["faulty:even"], "line 2"),
        (["user_rules:odd"], "defines no 'odd'"),
        (["user_rules:number"], "Name a function"),
        (["user_rules.py"], "user_rules.py:NAME"),
        (["user_rules:broken"], "ZeroDivisionError"),
        (["./nowhere"], "does not exist"),
        (["user_rules:even", "--alphabet", "0,,1"], "empty symbol"),
        (["user_rules:even", "--alphabet", "0,0"], "twice"),
        (["user_rules:even", "--words", "foreign.txt"], "Line 2"),
        (["user_rules:even", "--words", "absent.txt"], "absent.txt"),
        (["user_rules:even", "--target", "(0"], "target"),
        (["user_rules:even", "--target", "absent.json"], "absent.json"),
        (["user_rules:even", "--method", "magic"], "Unknown method"),
        (["user_rules:even", "--method", "whitebox"], "whitebox"),
        (["user_rules:even", "--time-limit", "soon"], "--time-limit"),
        (["user_rules:even", "--device", "cpu"], "--device"),
        (["user_rules:even", "--out", "foreign.txt"], "Cannot write"),
        (["user_rules:even", "--out", "other"], "would be lost"),
    ]:
        result = run(*arguments)
        assert result.exit_code == 1
        assert message in result.stderr.splitlines()[-1]
    assert written() == before
