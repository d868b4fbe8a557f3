"""The top of a report: its answers, its terms and its prompt."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dfa_experiments import Answer, ExperimentError, Introduction, Run, Table
from dfa_experiments._planning.studies import find_study, study_names
from dfa_experiments._report.answers import make_answers
from dfa_experiments._report.tables import make_tables
from dfa_experiments._report.top import Glossary
from dfa_experiments._studies._shared.example import record_prompt
from dfa_experiments._studies._shared.wording import is_faithful
from stored_results import rate, results_of

ONE_SEED = " This rests on one seed."
NEAR = Answer(title="q", metric="accuracy*", reaches="ceiling*", margin=0.01)


def answer(view, *runs):
    (found,) = make_answers(results_of(view, *runs))
    return found.verdict.removesuffix(ONE_SEED), found.lines


def scored(model, accuracy, ceiling=0.99):
    return {"model": model}, {"accuracy": rate(accuracy), "ceiling": rate(ceiling)}


def new_run():
    return Run(0, "cpu", Path(), {}, lambda *_: None)


def test_the_answer_follows_the_results():
    assert "this one training" in make_answers(results_of(NEAR, scored("a", 1)))[0].note
    assert answer(NEAR, scored("a", 0.98))[0] == "Yes."
    assert answer(NEAR, scored("a", 0.2), scored("b", 0.979))[0] == "No, in both cases."
    assert answer(NEAR, scored("a", 0.2), scored("b", 1)) == (
        "Yes in 1 of the 2 cases, no in 1.",
        [
            ("Yes", "b: accuracy = 100.00%; ceiling = 99.00% (yes for 1 of 1 seed)."),
            ("No", "a: accuracy = 20.00%; ceiling = 99.00% (yes for 0 of 1 seed)."),
        ],
    )


def test_missing_runs_and_values_are_never_passed_over():
    missing = {"model": "b"}, None
    assert answer(NEAR, missing) == ("There is no answer. 1 run did not finish.", [])
    assert answer(NEAR, scored("a", 1), missing, scored("c", None))[0] == (
        "Yes, in the one case that can be judged. 1 case could not be judged. 1 run did not finish."
    )
    _, [(_, text)] = answer(NEAR, scored("b", 1), missing)
    assert text.endswith("; from 1 of 2 seeds).")


def test_without_samples_seeds_that_disagree_leave_it_unclear():
    verdict, [(_, text)] = answer(NEAR, scored("a", 1), scored("a", 1), scored("a", 0.2))
    assert verdict == "Unclear."
    assert "yes for 2 of 3 seeds" in text


def test_each_test_is_set_against_its_own_best_baseline_and_a_tie_is_no_win():
    view = Answer(title="q", metric="loss*", beats="baseline *: loss*", lowest=True)
    metrics = {"loss": 2, "baseline a: loss": 3, "baseline b: loss": 2}
    metrics |= {"loss (long)": 5, "baseline a: loss (long)": 6, "baseline b: loss (long)": 9}
    assert answer(view, ({}, metrics))[1] == [
        ("Yes", "loss (long) = 5; baseline a: loss (long) = 6 (yes for 1 of 1 seed)."),
        ("No", "loss = 2; baseline b: loss = 2 (yes for 0 of 1 seed)."),
    ]


def test_matching_a_model_that_gives_one_label_is_no_success():
    view = is_faithful()
    assert answer(view, ({}, {"C(T,A)": 0.995, "T's majority": 0.995}))[0] == "No."
    assert answer(view, ({}, {"C(T,A)": 0.98, "T's majority": 0.5}))[0] == "No."
    assert answer(view, ({}, {"C(T,A)": 0.995, "T's majority": 0.5}))[0] == "Yes."


def test_a_question_about_a_bar_that_the_task_lacks_is_left_out():
    assert make_answers(results_of(NEAR, ({}, {"accuracy": 1}))) == []


def test_a_ranking_stays_within_each_task_and_says_what_it_left_out():
    view = Answer(title="q", metric="size", lowest=True, over=("model",), at_least={"ok": 1})
    rows = ("a", "x", 5, 1), ("b", "x", 3, 1), ("c", "x", 1, 0), ("a", "y", 7, 1), ("b", "y", 7, 1)
    runs = [({"model": m, "task": t}, {"size": size, "ok": ok}) for m, t, size, ok in rows]
    assert answer(view, *runs) == (
        "There is a clear winner in 1 of 2 rankings. 1 case had ok under 1.",
        [
            ("Winner", "x: b wins, ahead of a (yes for 1 of 1 seed), with size = 3."),
            ("Unclear", "y: a does not clearly beat b (yes for 0 of 1 seed), with size = 7."),
        ],
    )
    assert answer(view, *runs[:2])[0].startswith("b wins")
    assert answer(view, *runs[3:])[0].startswith("Unclear")


def test_a_term_is_defined_once_where_it_first_appears():
    define = Glossary({"#S#A": "# states, # actions", "ceiling": "the solver's", "solver": "it"})
    assert define("No ceilingless 3S3Ab here") == []
    assert define(["Ceiling", ("10S3A", "5S5A")]) == [
        ("ceiling", "the solver's"),
        ("10S3A", "10 states, 3 actions"),
        ("solver", "it"),
    ]
    assert define("ceiling, solver, 5S5A") == []


@pytest.mark.parametrize("name", study_names())
def test_every_study_asks_a_question_and_answers_it(name):
    introduction, first, *_ = find_study(name).views
    assert isinstance(introduction, Introduction)
    assert introduction.source
    assert isinstance(first, Answer)


def test_a_prompt_marks_what_is_scored_and_what_was_wrong():
    run = new_run()
    data = SimpleNamespace(
        tokens=[[1, 0, 1, 2, 2]],
        lengths=[4],
        positions=[[1, 3, -1]],
        targets=[[[0.5, 0.5, 0], [0, 0.1, 0.9], [0, 0, 0]]],
        token_names="abc",
        class_names="xyz",
    )
    record_prompt(run, data, np.array([[1, 1, -1]]))
    (prompt,) = run._result.prompts
    assert prompt.tokens == list("babc")
    assert (prompt.targets, prompt.mistakes) == ({1: "x/y", 3: "z"}, {3: "y"})


def test_a_long_prompt_is_shortened_and_its_targets_stay_with_their_tokens():
    run, tokens = new_run(), [str(at) for at in range(9000)]
    run.prompt("t", tokens, {at: str(at) for at in range(5000, 9000, 2)}, mistakes={5002: "5002"})
    (prompt,) = run._result.prompts
    assert len(prompt.tokens) < 1100
    for marks in (prompt.targets, prompt.mistakes):
        assert [prompt.tokens[at] for at in marks] == list(marks.values()) != []
    with pytest.raises(ExperimentError, match="none at 9000"):
        run.prompt("t", tokens, {9000: "x"})
    with pytest.raises(ExperimentError, match="has no target"):
        run.prompt("t", tokens, {1: "x"}, mistakes={2: "y"})


def test_a_half_finished_folder_shows_its_baselines_and_asks_nothing_that_cannot_apply():
    done, missing = ({"model": "a"}, {"accuracy": 1, "baseline x": 0.5}), ({"model": "b"}, None)
    assert make_answers(results_of(NEAR, done, missing)) == []
    view = Table(title="t", metrics=("baseline *",), pool=("model",))
    (table,) = make_tables(results_of(view, done, missing))
    assert float(table.rows[0][1]) == 0.5
