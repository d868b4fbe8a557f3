import time

import pytest

from learning_models import TOMITA_4, Recorded, flipped, more_ones, no_three_zeros, random_words
from lstar_extract import Direct, Passive, extract
from lstar_extract._teacher.budget import Budget, BudgetSpent

METHODS = ["auto", "direct", Direct(learner="lstar"), Passive(merged_states=8, patience=1)]


class Clocked:
    """A model that is the only thing to move the clock, so that no test waits or races."""

    def __init__(self, monkeypatch, per_call, per_word):
        self.now, self.longest_call = 0.0, 0.0
        self._costs = per_call, per_word
        monkeypatch.setattr(time, "monotonic", lambda: self.now)

    def __call__(self, words):
        seconds = self._costs[0] + self._costs[1] * len(words)
        self.now += seconds
        self.longest_call = max(self.longest_call, seconds)
        return more_ones(words)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("budget", [10, 11, 57, 1500])
def test_the_query_budget_covers_every_word_sent(method, budget):
    model = Recorded(more_ones)
    result = extract(model, "01", method=method, max_queries=budget, target="1*", time_limit=None)
    assert result.queries == len(model.words) <= budget
    assert any("subsampled" in note for note in result.notes)


def test_the_same_seed_and_query_budget_give_the_same_result_at_any_speed(monkeypatch):
    def run(seed, per_word):
        model = Clocked(monkeypatch, 0.0, per_word)
        return extract(model, "01", max_queries=2500, time_limit=None, seed=seed)

    first, again, other = run(3, 1e-6), run(3, 1.0), run(4, 1e-6)
    assert first.stop_reason == "queries"
    assert (first.automaton, first.frontier) == (again.automaton, again.frontier)
    assert first.frontier != other.frontier


@pytest.mark.parametrize(("per_call", "per_word"), [(0.0, 0.01), (0.6, 0.005), (0.01, 0.2)])
def test_a_slow_model_gets_short_calls_and_a_subsample(monkeypatch, per_call, per_word):
    model = Clocked(monkeypatch, per_call, per_word)
    result = extract(model, "01", method="direct", time_limit=60, target="1*")
    assert result.stop_reason == "time"
    assert 50 < model.now < 61
    assert model.longest_call < 1.3
    assert any("subsampled" in note for note in result.notes)


def test_a_model_with_a_large_cost_per_call_still_gets_large_batches(monkeypatch):
    model = Clocked(monkeypatch, 2.0, 1e-5)
    result = extract(model, "01", method="direct", time_limit=120)
    assert result.fidelity.count > 500
    assert model.now < 123


def test_a_fixed_cost_for_each_call_does_not_starve_a_short_run(monkeypatch):
    clock = Clocked(monkeypatch, 0.5, 1e-5)
    model = Recorded(lambda words: clock(words) and no_three_zeros(words))
    result = extract(model, "01", time_limit=15)
    assert result.automaton == TOMITA_4.minimize()
    assert result.fidelity.count > 900
    assert result.fidelity_longer.count > 900
    assert sum(map(len, model.batches[:10])) > 4500
    assert clock.now < 16


@pytest.mark.parametrize("calls", [2, 4, 6, 7, 12, 150])
def test_ctrl_c_returns_the_best_automaton_so_far(calls):
    noisy = flipped(no_three_zeros, percent=2, salt="b")

    def model(words):
        if len(recorded.batches) >= calls:
            raise KeyboardInterrupt
        return noisy(words)

    recorded, sizes = Recorded(model), []
    result = extract(
        recorded, "01", target="1*", time_limit=None, progress=lambda p: sizes.append(p.states)
    )
    assert result.stop_reason == "interrupted"
    assert len(recorded.batches) == calls
    assert not any("budget" in note for note in result.notes)
    if calls == 150:
        assert result.automaton.num_states == 4 < sizes[-1]


@pytest.mark.parametrize("stage", ["labelling", "scoring"])
def test_ctrl_c_just_before_or_after_learning_still_gives_a_result(monkeypatch, stage):
    model, pending = Clocked(monkeypatch, 1.0, 0.0), [KeyboardInterrupt]

    def progress(now):
        if now.stage == stage and now.states and pending:
            raise pending.pop()

    result = extract(model, "01", method="direct", max_states=3, time_limit=None, progress=progress)
    assert result.stop_reason == "interrupted"


def test_a_share_of_the_time_binds_a_stand_in_for_the_model_too():
    budget = Budget(time_limit=1000)
    stand_in = budget.for_stand_in(max_queries=10)
    with budget.share(time=0.0), pytest.raises(BudgetSpent, match="time"):
        stand_in.tick()


def test_ctrl_c_before_any_label_is_passed_on():
    def model(words):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        extract(model, "01")


def test_progress_goes_through_the_stages_and_nothing_is_printed(capsys):
    seen = []
    result = extract(no_three_zeros, "01", words=random_words(300), progress=seen.append)
    stages = list(dict.fromkeys(progress.stage for progress in seen))
    assert stages == ["labelling", "learning", "shrinking", "scoring"]
    assert seen[-1].validation == 1.0
    assert 0 < seen[-1].queries <= result.queries
    assert capsys.readouterr() == ("", "")
