"""Intervals against SciPy's, and how often a verdict is yes where the truth is known."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from dfa_experiments import Answer, Comparison, ExperimentError, Plot, Run, Table
from dfa_experiments._base.intervals import Figure, difference, packed
from dfa_experiments._base.records import Metric
from dfa_experiments._report.answers import make_answers
from dfa_experiments._report.exports import answer_rows, result_rows
from dfa_experiments._report.tables import Winner, make_tables
from stored_results import rate, results_of

BEATS = Answer(title="q", metric="accuracy*", beats="baseline *: accuracy*")
RANKS = Answer(title="q", metric="accuracy*", over=("model",))


def sampled(rows, weights=None, percent=True):
    own = None if weights is None else packed(weights)
    value = np.average(rows, weights=weights)
    return Metric(value=value, samples=packed(rows), weights=own, percent=percent)


def figure(*seeds, **more):
    return Figure.of([sampled(rows, **more) for rows in seeds])


def verdicts(view, *runs):
    return [verdict.word for verdict in make_answers(results_of(view, *runs))[0].verdicts]


def first(count, of):
    return np.arange(of) < count


@pytest.mark.parametrize(("right", "rows"), [(0, 20), (20, 20), (1990, 2000), (700, 2000), (1, 1)])
def test_a_rate_is_never_surer_than_wilson_says(right, rows):
    wilson = stats.binomtest(right, rows).proportion_ci(method="wilson")
    low, high = figure(first(right, rows)).interval()
    assert low <= wilson.low + 1e-9
    assert high >= wilson.high - 1e-9
    assert high - low < 1.15 * (wilson.high - wilson.low) or rows == 1


def test_rows_alone_give_the_paired_t_interval_and_seeds_alone_give_welchs():
    rng = np.random.default_rng(0)
    a = rng.normal(size=30)
    b = a + rng.normal(0.2, 0.1, 30)
    found = difference(figure(a, percent=False), figure(b, percent=False))
    assert found == pytest.approx(tuple(stats.ttest_rel(a, b).confidence_interval()), abs=1e-6)
    a, b = [3.0, 4.5, 3.2], [7.0, 2.0, 9.0, 5.5]
    found = difference(*(figure(*([v, v] for v in own), percent=False) for own in (a, b)))
    welch = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert found == pytest.approx(tuple(welch), abs=1e-6)


def test_the_interval_covers_the_truth_when_rows_count_unequally():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        weights = rng.choice([1, 50], 300, p=[0.8, 0.2])
        low, high = figure(rng.random(300) < 0.5, weights=weights).interval()
        covered += low < 0.5 < high
    assert 0.92 <= covered / 400 <= 0.98


@pytest.mark.parametrize(("seeds", "rates"), [(1, 1), (3, 6)])
def test_noise_is_seldom_a_yes_however_many_rates_are_tried(seeds, rates):
    rng, found = np.random.default_rng(0), []
    for _ in range(100):
        labels, runs = rng.integers(2, size=200), []
        for model in "ab":
            for lr in range(rates):
                guess = rng.integers(2, size=200)  # Seeds that agree are the hardest case.
                metrics = {"accuracy": sampled(guess == labels)}
                metrics["baseline zeros: accuracy"] = sampled(labels == 0)
                metrics["validation accuracy"] = rng.binomial(200, 0.5) / 200
                runs += [({"model": model, "lr": lr}, metrics)] * seeds
        found += verdicts(BEATS, *runs) + verdicts(RANKS, *runs)
    assert len(found) == 3 * 100
    assert found.count("yes") <= len(found) / 20


def trials(gap, spread, shared):
    """200 comparisons of 3 seeds on 2,000 rows, of which some may be hard for every model."""
    rng = np.random.default_rng(1)
    for _ in range(200):
        hardness, runs = rng.random(2000), []
        for model, level in (("a", 0.75 + gap), ("b", 0.75)):
            for own in rng.normal(level, spread, 3):
                luck = np.where(rng.random(2000) < shared, hardness, rng.random(2000))
                runs.append(({"model": model}, {"accuracy": sampled(luck < own)}))
        (verdict,) = make_answers(results_of(RANKS, *runs))[0].verdicts
        yield verdict.variant.settings["model"] if verdict.word == "yes" else None


@pytest.mark.parametrize("shared", [0, 0.9])
def test_five_points_are_found_19_times_in_20(shared):
    assert list(trials(0.05, 0.005, shared)).count("a") >= 190


def test_seeds_that_differ_widely_make_no_winner_of_equal_models():
    assert list(trials(0, 0.03, 0.9)).count(None) >= 190


def test_a_perfect_score_on_few_rows_does_not_prove_99_percent():
    view = Answer(title="q", metric="accuracy", reaches=0.99)
    runs = [
        ({"n": n}, {"accuracy": sampled(first(k, n))}) for k, n in ((50, 50), (900, 900), (40, 51))
    ]
    assert verdicts(view, *runs) == ["unclear", "yes", "no"]


def test_paired_rows_show_a_small_gap_but_not_one_of_three_rows():
    def run(more):
        own, baseline = sampled(first(1000 + more, 2000)), sampled(first(1000, 2000))
        return {"more": more}, {"accuracy": own, "baseline x: accuracy": baseline}

    assert verdicts(BEATS, *map(run, (0, 3, 10, -10))) == ["unclear", "unclear", "yes", "no"]
    low, high = difference(*[figure(first(5, 20))] * 2)
    assert -low == high >= stats.binomtest(0, 20).proportion_ci(method="wilson").high


def test_a_margin_moves_the_threshold_and_a_given_interval_counts():
    run = {}, {"m": Metric(value=5, interval=(4, 7))}
    bars = [("beats", 3, 0), ("beats", 3, 1.5), ("reaches", 8, 0), ("reaches", 8, 4.5)]
    views = [Answer(title="q", metric="m", margin=m, **{kind: at}) for kind, at, m in bars]
    assert [verdicts(view, run)[0] for view in views] == ["yes", "unclear", "no", "yes"]


def test_rows_that_chose_the_weights_need_a_far_larger_lead():
    def run(right, test):
        own, baseline = sampled(first(right, 400)), sampled(first(200, 400)[::-1])
        return {"n": right}, {f"accuracy{test}": own, f"baseline x: accuracy{test}": baseline}

    runs = run(250, ""), run(251, " (validation)"), run(390, " (validation)")
    assert verdicts(BEATS, *runs) == ["yes", "unclear", "yes"]


def tuned(lr, validation, loss, test):
    metrics = {"validation accuracy": validation, "validation loss": loss, "accuracy": rate(test)}
    return {"model": "a", "lr": lr}, metrics


RATES = tuned(1, 0.8, 0.1, 0.99), tuned(2, 0.9, 0.5, 0.7), tuned(3, 0.9, 0.4, 0.6)


def test_the_rate_is_chosen_by_validation_accuracy_then_loss_and_never_by_the_test():
    results = results_of(Answer(title="q", metric="accuracy", reaches=0.9), *RATES)
    assert [(row["lr"], row["verdict"]) for row in answer_rows(results)] == [(3, "no")]
    assert {(r["lr"], r["chosen"]) for r in result_rows(results)} == {(1, 0), (2, 0), (3, 1)}
    main, tried = make_tables(results)
    assert main.rows[-1] == ["accuracy", "60.00%"]
    assert [row[:2] for row in tried.rows] == [["1", ""], ["2", ""], ["3", "yes"]]


def test_a_rate_that_lost_a_seed_is_not_chosen():
    lucky = tuned(4, 1, 0, 1)
    results = results_of(Table(title="t"), *RATES, *RATES, lucky, (lucky[0], None))
    assert [variant.settings["lr"] for variant in results.variants] == [3]


def test_a_study_of_the_rate_shows_every_rate():
    declared = results_of(Table(title="t"), *RATES)
    declared.config.subject = ("lr",)
    plotted = results_of(Plot(title="t", x="lr", y=("accuracy",)), *RATES)
    assert len(declared.variants) == len(plotted.variants) == 3


def test_only_a_clear_winner_is_marked_in_the_table_of_models_by_tasks():
    scores = {("a", "x"): 900, ("b", "x"): 600, ("a", "y"): 700, ("b", "y"): 702}
    runs = [
        ({"model": model, "task": task}, {"accuracy": sampled(first(right, 1000))})
        for (model, task), right in scores.items()
    ]
    table = make_tables(results_of(Comparison(title="t"), *runs))[0]
    assert table.header == ["model", "x", "y"]
    marked = [cell for row in table.rows for cell in row if isinstance(cell, Winner)]
    assert marked == [table.rows[0][1]] == ["90.00% [87.98, 91.86]"]
    assert verdicts(RANKS, *runs) == ["yes", "unclear"]
    table = make_tables(results_of(Comparison(title="t", groups={"first": ("y",)}), *runs))[0]
    assert [row[:2] for row in table.rows] == [["first", "y"], ["", "x"]]


@pytest.mark.parametrize(
    ("value", "samples", "weights", "fault"),
    [
        (0.5, [[0, 1]], None, "one number for each test row"),
        (0.5, [], None, "one number for each test row"),
        (0.5, [0, np.nan], None, "finite"),
        (50, [0, 1], None, "in the unit of its value"),
        (0.5, [0, 1], [1], "as many as its weights"),
    ],
)
def test_samples_that_cannot_be_a_metrics_are_refused(value, samples, weights, fault):
    with pytest.raises(ExperimentError, match=fault):
        Run(0, "cpu", Path(), {}, print).record("m", value, samples=samples, weights=weights)
