"""Budgets, the cache, failures, files and the command, for probabilistic automata."""

import sqlite3
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from dfa_core import ProbabilisticAutomaton, load
from lstar_extract import (
    ExtractionError,
    FunctionModel,
    extract,
    extract_probabilistic,
    load_result,
    render_report,
)
from lstar_extract._cli import main
from probabilistic_targets import HiddenMarkov, random_automaton

TARGET = random_automaton(6, 3, 0)
MARKOV = HiddenMarkov(4, 3, 0)


def run(model=TARGET.next_probabilities, alphabet="abc", **settings):
    return extract_probabilistic(
        model, alphabet, **{"max_queries": 2000, "time_limit": None, "max_states": 8} | settings
    )


@pytest.mark.parametrize("model", [TARGET.next_probabilities, MARKOV])
@pytest.mark.parametrize("queries", [10, 37, 300])
def test_the_queries_stay_within_their_budget(model, queries):
    sent = []
    result = run(lambda words: sent.extend(words) or model(words), max_queries=queries)
    assert len(set(sent)) == result.queries <= queries and result.queries_sent == len(sent)
    assert result.fidelity.prefixes >= 1 and render_report(result)


def test_a_slow_model_is_stopped_by_the_time_limit(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])

    def slow(words):
        clock[0] += 0.02 + 0.005 * len(words)
        return MARKOV(words)

    result = run(slow, time_limit=20, max_queries=None)
    assert 10 < result.seconds <= 20 and result.fidelity.tvd < result.unigram.tvd
    assert result.stop_reason == "time"


@pytest.mark.parametrize("model", [TARGET.next_probabilities, MARKOV])
@pytest.mark.parametrize("stall", ["labelling", "learning", "shrinking"])
def test_time_may_run_out_as_any_stage_begins(monkeypatch, model, stall):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])

    def progress(now):
        clock[0] += 100 * (now.stage == stall)

    result = run(model, time_limit=20, progress=progress)
    assert result.stop_reason == "time"
    if stall != "labelling":
        assert result.fidelity.tvd < 0.7 * result.unigram.tvd


def test_only_a_budget_that_held_the_search_back_is_its_stop_reason():
    words = TARGET.sample(30)
    assert run(MARKOV, max_queries=300).stop_reason == "queries"
    assert run(MARKOV, words=words, max_queries=5000).stop_reason == "converged"
    assert run(max_queries=300).stop_reason == "converged"


def test_it_asks_in_large_batches():
    stages = []
    result = run(max_queries=30_000, progress=lambda now: stages.append(now.stage))
    assert result.queries > 30 * result.model_calls
    assert list(dict.fromkeys(stages)) == ["labelling", "learning", "shrinking", "scoring"]


def test_a_model_that_takes_small_batches_still_gets_the_whole_budget():
    assert run(FunctionModel(MARKOV, max_batch=1)).queries == run(MARKOV).queries > 1500


def test_a_cold_partial_or_full_cache_gives_the_same_result(tmp_path):
    cache, plain = tmp_path / "answers.db", run(MARKOV)
    run(MARKOV, cache=cache, seed=5, max_queries=500)
    partial, full = run(MARKOV, cache=cache), run(MARKOV, cache=cache)
    for result in partial, full:
        assert result.queries == plain.queries
        assert (result.automaton.transitions == plain.automaton.transitions).all()
        assert result.fidelity.tvd == pytest.approx(plain.fidelity.tvd, abs=1e-12)
    assert full.frontier == partial.frontier and full.queries_sent < partial.queries_sent
    named = FunctionModel(MARKOV, name="markov")
    assert run(named, cache=cache).queries_sent > 64 >= run(named, cache=cache).queries_sent


@pytest.mark.slow
def test_the_cache_serves_any_order_of_the_alphabet(tmp_path):
    run(cache=tmp_path / "a.db")
    turned = run(
        lambda words: TARGET.next_probabilities(words)[:, [2, 0, 1, 3]],
        "cab",
        cache=tmp_path / "a.db",
    )
    assert turned.fidelity.tvd < 1e-9 and turned.automaton.num_states == TARGET.num_states
    assert turned.queries_sent < turned.queries


def test_a_cache_of_another_model_or_kind_is_refused_and_kept(tmp_path):
    ours, labels = tmp_path / "a.db", tmp_path / "b.db"
    run(cache=ours)
    extract(lambda words: [0] * len(words), "abc", cache=labels, max_queries=50, method="passive")
    before = ours.read_bytes(), labels.read_bytes()
    with pytest.raises(ExtractionError, match="another model: it has the distribution"):
        run(MARKOV, cache=ours)
    with pytest.raises(ExtractionError, match="made by extract, and extract_probabilistic"):
        run(cache=labels)
    with pytest.raises(ExtractionError, match="made by extract_probabilistic, and extract"):
        extract(lambda words: [0] * len(words), "abc", cache=ours)
    assert (ours.read_bytes(), labels.read_bytes()) == before
    with sqlite3.connect(ours) as database:
        database.execute("UPDATE answers SET label = 'AAAA'")
    database.close()
    with pytest.raises(ExtractionError, match="is damaged"):
        run(cache=ours)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: np.log(rows) + 2, "look like logits"),
        (lambda rows: np.log(rows), "look like log-probabilities"),
        (lambda rows: rows + 1, r"sums to 5 .* If those are logits"),
        (lambda rows: rows / 2, "sums to 0.5"),
        (lambda rows: rows[:, :-1], r"shape \[1, 3\], and must return \[1, 4\].*column of zeros"),
        (lambda rows: np.hstack([rows, rows]), r"shape \[1, 8\]"),
        (lambda rows: rows.argmax(axis=1), "use extract"),
        (lambda rows: rows * np.nan, "returned NaN"),
        (lambda rows: rows + np.inf, "sums to inf"),
        (lambda rows: None, r"shape \[\]"),
        (lambda rows: [dict(enumerate(row)) for row in rows], "must return an array"),
        (lambda rows: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_an_answer_that_is_no_distribution_is_named(change, message):
    with pytest.raises(ExtractionError, match=message) as caught:
        run(lambda words: change(TARGET.next_probabilities(words)))
    assert caught.value.result is None


def test_a_model_that_answers_twice_differently_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ExtractionError, match="turn off dropout"):
        run(lambda words: rng.dirichlet(np.ones(4), len(words)))


@pytest.mark.parametrize("calls", [3, 30, 120])
@pytest.mark.parametrize("failure", [KeyboardInterrupt, ConnectionError])
def test_ctrl_c_or_a_failure_leaves_the_result_so_far(calls, failure):
    made = []

    def fragile(words):
        made.append(1)
        if len(made) >= calls:
            raise failure
        return MARKOV(words)

    try:
        result = run(fragile, max_queries=10_000)
    except ExtractionError as error:
        result = error.result
    assert result.stop_reason == ("failed" if failure is ConnectionError else "interrupted")
    assert len(made) == calls and result.fidelity.prefixes
    if calls == 120:
        assert result.fidelity.tvd < result.unigram.tvd


@pytest.mark.parametrize("settings", [{}, {"test_words": ["a"], "words": ["b"]}])
def test_a_result_is_equal_after_reloading(tmp_path, settings):
    result = run(MARKOV, **settings)
    assert load_result(result.save(tmp_path)) == result
    text = (tmp_path / "result.json").read_text()
    (tmp_path / "result.json").write_text(text.replace('"probabilistic"', '"dfa"', 1))
    with pytest.raises(ExtractionError, match=r"its checksum differs"):
        load_result(tmp_path)


def test_symbols_and_notes_stay_text_in_the_report():
    target = ProbabilisticAutomaton(["<b>", "&"], [[0, 0]], [[0.5, 0.3, 0.2]])
    result = replace(run(target.next_probabilities, target.alphabet), notes=("<script>",))
    page = render_report(result, page=True, facts={"Model": "<i>"})
    assert "&lt;b&gt;" in page and "<script>" not in page and "<i>" not in page


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("weighted.py").write_text(
        "from probabilistic_targets import counter\nmodel = counter(3).next_probabilities\n"
    )
    given = ["weighted:model", "--alphabet", "a,b", "--max-queries", "2000"]
    done = CliRunner().invoke(main, [*given, "--probabilistic"])
    assert done.exit_code == 0, done.output
    assert "A 3-state probabilistic automaton" in done.output and "Unigram" in done.output
    assert load("extraction/automaton.json") == load_result("extraction").automaton
    assert load("extraction/automaton.dot").num_states == 3
    assert "Mean TVD" in Path("extraction/report.html").read_text()
    assert Path("extraction/automaton.svg").exists()
    assert CliRunner().invoke(main, [*given, "--probabilistic", "--name", "again"]).exit_code == 0
    for more, message in [
        (["--probabilistic", "--accept", "1"], "--accept does not go with --probabilistic"),
        (["--probabilistic", "--longer-words", "x"], "--longer-words does not go with"),
        (["--prompt", "x"], "--prompt needs --probabilistic"),
        (["--probabilistic", "--end", "."], "Only a Hugging Face name or folder takes --end"),
    ]:
        refused = CliRunner().invoke(main, [*given, *more])
        assert refused.exit_code == 1 and message in refused.output
