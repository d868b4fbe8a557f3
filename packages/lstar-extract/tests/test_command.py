import math
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import transformers
from click.testing import CliRunner

from adapter_models import plain_logits, transformer, wordpiece, words_up_to
from dfa_core import DFA, MooreMachine, load, save
from lstar_extract import Fidelity, HuggingFaceClassifier, extract, load_result
from lstar_extract._cli import main

RULES = """
import signal
from lstar_extract import FunctionModel

def even(words):
    return [word.count("1") % 2 == 0 for word in words]

def named(words):
    return ["even" if label else "odd" for label in even(words)]

def last(words):
    return [word[-1] if word else "none" for word in words]

def large(words):
    return [int("".join(word) or "0", 2) % 41 < 9 for word in words]

def ahead(words):
    return [2 * word.count("1") > len(word) for word in words]

def impatient(words, calls=[]):
    calls.append(1)
    if len(calls) == 9:
        raise KeyboardInterrupt
    return even(words)

def terminated(words, calls=[]):
    calls.append(1)
    if len(calls) == 9:
        signal.raise_signal(signal.SIGTERM)
    return even(words)

def fragile(words, calls=[]):
    calls.append(1)
    if len(calls) >= 9:
        raise ConnectionError("the server went away")
    return even(words)

def logged(words):
    with open("asked.txt", "a") as log:
        log.writelines("".join(word) + "\\n" for word in words)
    return large(words)

limited = FunctionModel(logged, max_length=30)

def loud(words):
    return ["\\x1b[2J" if label else "[red]" for label in even(words)]

def broken(words):
    return [1 / 0]

number = 3
"""
WITHOUT_PICTURES = {"result.json", "automaton.json", "automaton.dot", "report.html"}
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
    return {path.name: path.read_bytes() for path in Path("extraction").glob("*.*")}


def row(result, name):
    return next(line for line in result.stdout.splitlines() if line.startswith(name))


@pytest.mark.parametrize("model", ["user_rules:even", "./user_rules.py:even"])
def test_a_function_becomes_an_automaton_in_every_format(model):
    result = run(model)
    assert result.exit_code == 0
    assert set(written()) == {*WITHOUT_PICTURES, "automaton.svg", "explained.svg", "explained.tex"}
    assert load_result("extraction").automaton == EVEN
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


def run_in_a_process(model, **environment):
    command = [sys.executable, "-c", "from lstar_extract._cli import main; main()"]
    return subprocess.run(
        [*command, model, "--alphabet", "0,1"],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def test_sigterm_acts_as_ctrl_c_does():
    assert run_in_a_process("user_rules:terminated").returncode == 0
    assert load_result("extraction").stop_reason == "interrupted"


def test_a_signal_during_the_writing_loses_nothing_and_handlers_are_given_back(monkeypatch):
    def impatiently(automaton, path):
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGINT)
        save(automaton, path)

    before = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr("lstar_extract._cli.outputs.save", impatiently)
    assert run("user_rules:even").exit_code == 0
    assert "automaton.svg" in written()
    assert (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == before


def test_without_graphviz_only_the_pictures_are_missing():
    Path("bare").mkdir()
    Path("bare/pygraphviz.py").write_text("raise ImportError('libgobject-2.0.so.0')")
    done = run_in_a_process("user_rules:even", PYTHONPATH="bare")
    assert done.returncode == 0
    assert (done.stdout + done.stderr).count("libglib2.0-0") == 1
    assert "100%" in row(done, "Automaton and model")
    assert set(written()) == WITHOUT_PICTURES
    assert b"Graphviz could not load" in written()["report.html"]


def test_a_failing_model_leaves_the_result_so_far_and_never_replaces_an_earlier_one():
    result = run("user_rules:fragile")
    assert result.exit_code == 1
    assert "the server went away" in result.stderr.splitlines()[-1]
    assert load_result("extraction").stop_reason == "failed"
    run("user_rules:even")
    before = written()
    del sys.modules["user_rules"]
    assert str(Path("extraction/failed")) in run("user_rules:fragile").stderr.splitlines()[-1]
    assert load_result("extraction/failed").stop_reason == "failed"
    assert written() == before


@pytest.mark.parametrize("model", ["user_rules:logged", "user_rules:limited"])
def test_a_second_run_of_a_named_model_is_answered_from_the_cache(model):
    options = "--cache", "answers.db", "--max-queries", "1500"
    run(model, *options, "--name", "v1")
    first = load_result("extraction")
    Path("asked.txt").write_text("")
    result = run(model, *options, "--name", "v1")
    sent = len(Path("asked.txt").read_text().splitlines())
    assert sent <= 64 < first.queries
    assert f"{first.queries:,} queries ({sent} sent to the model," in result.stdout
    assert load_result("extraction").automaton == first.automaton
    assert "its fingerprint is 'v1', and this model's is none" in run(model, *options).stderr


def test_fidelity_and_accuracy_are_measured_on_the_test_words():
    words = [f"{n:b}" for n in range(2**29, 2**29 + 40)]
    lines = [f"{word},{EVEN.accepts(word) != (place < 10)}" for place, word in enumerate(words)]
    Path("test.csv").write_text("\n".join(["word,label", *lines]))
    result = run("user_rules:even", "--test-words", "test.csv")
    assert set(load_result("extraction").test_labels) == set(map(tuple, words))
    assert row(result, "Model and word file").split()[5::3] == ["75.00%", "40"]


def test_a_causal_language_model_chooses_among_the_answers():
    model, tokenizer = transformer("gpt2", transformers.AutoModelForCausalLM), wordpiece("$A")
    model.save_pretrained("gpt")
    tokenizer.save_pretrained("gpt")
    options = ["--template", "but {} .", "--max-queries", "300"]
    assert "give --answers" in run("gpt", *options).stderr
    assert run("gpt", *options, "--answers", "good, bad").exit_code == 0
    columns = tokenizer.convert_tokens_to_ids(["good", "bad"])
    labels = load_result("extraction").test_labels
    assert set(labels.values()) == {"good", "bad"}
    for word, label in labels.items():
        logits = plain_logits(model, tokenizer, [f"but {' '.join(word)} ."])
        assert label == ("good", "bad")[logits[0, -1, columns].argmax()]


def test_labels_cannot_steer_the_terminal():
    save(MooreMachine("01", [[0, 0]], ["[red]"]), "red.json")
    output = run("user_rules:loud", "--target", "red.json").stdout
    assert "(model: \\x1b[2J, target: [red])" in output
    assert "\x1b" not in output


def test_the_summary_gives_the_users_longer_words_their_lopsidedness_and_contradictions():
    longer = [f"{n:b}" for n in range(2**39, 2**39 + 200)]
    even, odd = ([w for w in longer if EVEN.accepts(w) == label] for label in (True, False))
    Path("long.txt").write_text("\n".join(even[:57] + odd[:3]))
    done = run("user_rules:even", "--longer-words", "long.txt", "--max-states", "1")
    result = load_result("extraction")
    assert set(result.held_out.longer_labels) == set(map(tuple, even[:57] + odd[:3]))
    assert "Read 60 words from long.txt" in done.stderr
    assert "Of the longer words, 95.00% have one label" in done.stdout
    assert f"It is wrong on {result.contradictions.count:,} of the" in done.stdout
    assert b"longer_words=&#39;long.txt" in written()["report.html"]


def test_an_accuracy_is_not_measured_where_the_fidelity_is_not(monkeypatch):
    result = extract(EVEN.outputs, "01", test_words=["1", "11"], max_queries=500)
    result = replace(result, fidelity=Fidelity(math.nan, 0.0, 1.0, math.nan, 0))
    monkeypatch.setattr("lstar_extract._cli.command.extract", lambda *_, **__: result)
    Path("words.csv").write_text("word,label\n1,0\n11,1\n")
    done = run("user_rules:even", "--words", "words.csv")
    assert "could not be measured" in row(done, "Automaton and word file")
    assert row(done, "Model and word file").split()[5::3] == ["100%", "2"]
    assert "nan" not in done.stdout


def test_no_input_and_no_strangers_file_is_replaced():
    def refused(*options):
        before = {path: path.read_bytes() for path in Path().glob("*.*")}
        result = run("user_rules:even", "--out", ".", *options)
        assert {path: path.read_bytes() for path in Path().glob("*.*")} == before
        return result.exit_code == 1 and result.stderr.splitlines()[-1]

    save(~EVEN, "automaton.json")
    assert "replace --target" in refused("--target", "automaton.json")
    assert "automaton.json is not from an extraction" in refused()
    Path("automaton.json").unlink()
    assert "replace --cache" in refused("--cache", "./report.html")
    assert run("user_rules:even", "--out", ".").exit_code == 0
    assert "replace --target" in refused("--target", str(Path("automaton.dot").resolve()))
    save(~EVEN, "automaton.json")
    assert "automaton.json is not from an extraction" in refused()
    Path("result.json").write_bytes(bytes(100))
    assert run("user_rules:even", "--out", ".").exit_code == 0
    Path("report.html").write_text("mine")
    assert "report.html is not from an extraction" in refused()


def test_bad_input_gets_a_short_message_and_leaves_earlier_results_whole():
    run("user_rules:even")
    before = written()
    Path("foreign.txt").write_text("01\n012\n")
    Path("faulty.py").write_text("\nimport absent_library")
    Path("other").mkdir()
    Path("third").mkdir()
    Path("third/result.json").write_text("[1]")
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
        (["user_rules:even", "--template", "{}"], "--template"),
        (["user_rules:even", "--answers", "a,b"], "--answers"),
        (["./nowhere", "--answers", "a,,b"], "empty answer"),
        (["user_rules:even", "--test-words", "foreign.txt"], "Line 2"),
        (["user_rules:even", "--out", "third"], "would be lost"),
        (["user_rules:even", "--out", "foreign.txt"], "Cannot write"),
        (["user_rules:even", "--out", "other"], "would be lost"),
    ]:
        result = run(*arguments)
        assert result.exit_code == 1
        assert message in result.stderr.splitlines()[-1]
    assert written() == before


def test_the_command_takes_columns_and_says_what_it_read():
    Path("table.csv").write_text(
        "n,x,gold,guess\n" + "".join(f"{n},{n:b},{n % 2},{n % 3}\n" for n in range(1, 41))
    )
    assert "--word-column" in run("user_rules:even", "--words", "table.csv").stderr
    columns = "--word-column", "x", "--label-column", "3"
    said = run("user_rules:even", "--words", "table.csv", *columns).stderr
    assert "Read 40 words from table.csv. The first is 1" in said
    assert "symbols: '1' (102), '0' (81)" in said
    assert "labels: True (20), False (20)" in said


def test_a_console_without_greek_gets_no_crash():
    arguments = ["user_rules:even", "--alphabet", "0,1", "--max-queries", "3000", "--target", "1"]
    result = CliRunner(charset="cp1252").invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    assert "u03b5 (the empty word)" in result.stdout


@pytest.mark.parametrize(
    ("model", "specification", "status", "said"),
    [
        ("even", "(0|10*1)*", 0, "No counterexample was found"),
        ("even", "user_rules.py:even", 0, "No counterexample was found"),
        ("even", "(0|11)*", 3, "3 symbols: 101 (model: accept, specification: reject)"),
        ("terminated", "(0|10*1)*", 4, "The search was interrupted"),
        ("fragile", "(0|10*1)*", 1, "The model failed"),
    ],
)
def test_verify_tells_a_script_what_it_found(model, specification, status, said):
    result = run(f"user_rules:{model}", "--verify", specification, "--max-length", "20")
    assert (result.exit_code, said in result.stdout) == (status, True)
    assert {path.name for path in Path("verification").iterdir()} == {"result.json", "report.html"}
    assert load_result("verification").max_length == 20


def test_verify_replaces_its_own_results_but_no_extraction():
    for _ in range(2):
        assert run("user_rules:even", "--verify", "0*", "--relation", "superset").exit_code == 0
    run("user_rules:even")
    before = written()
    assert "would be lost" in run("user_rules:even", "--verify", "0*", "--out", "extraction").stderr
    assert written() == before
    assert "does not go with --verify" in run("user_rules:even", "--verify", "0", "--memory").stderr
    assert "needs --verify" in run("user_rules:even", "--relation", "subset").stderr
    assert "no file rules.py" in run("user_rules:even", "--verify", "rules.py:even").stderr


def test_a_machine_with_memory_is_written_and_serves_as_a_specification():
    result = run("user_rules:ahead", "--memory")
    assert "automaton with 1 counter" in result.stdout
    assert load("extraction/automaton.json").accepts("0" * 500 + "1" * 501)
    assert b"c+1" in written()["automaton.svg"]
    assert run("user_rules:ahead", "--verify", "extraction/automaton.json").exit_code == 0
