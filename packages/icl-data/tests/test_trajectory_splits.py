from collections import Counter

import numpy as np
import pytest

from icl_data import DataError, TrajectoryTask, make_trajectories

SMALL = (40, 20, 20)


def parts(data):
    return data.train, data.validation, data.test


def automata(part):
    return Counter(table.tobytes() for table in part.tables)


def reachable(table):
    seen = {0}
    for _ in table:
        seen |= {int(to) for state in seen for to in table[state]}
    return seen


@pytest.mark.parametrize("name", ["3S3A", "5S5A"])
def test_the_presets_have_ten_thousand_different_automata(name):
    data = make_trajectories(name)
    assert [len(part) for part in parts(data)] == [6000, 2000, 2000]
    assert [part.num_distinct for part in parts(data)] == [6000, 2000, 2000]
    assert len(set().union(*map(automata, parts(data)))) == 10_000


def test_too_few_automata_are_shared_out_and_repeat_with_fresh_walks():
    data = make_trajectories(TrajectoryTask.preset("3S3A", absorbing=True, kind="uniform"))
    counts = [automata(part) for part in parts(data)]
    assert [len(part) for part in parts(data)] == [6000, 2000, 2000]
    assert [part.num_distinct for part in parts(data)] == list(map(len, counts))
    # One of three states absorbs, and each other state has 27 - 1 rows that do not.
    assert sum(map(len, counts)) == len(set().union(*counts)) == 3 * 26**2
    assert all(set(count.values()) <= {4, 5} for count in counts)
    assert len({row.tobytes() for row in data.train.tokens}) == 6000


def test_every_absorbing_automaton_that_a_spanning_tree_allows_is_found():
    data = make_trajectories(TrajectoryTask.preset("3S3A", absorbing=True))
    # If state 0 absorbs, the other rows are free. If another does, state 0 has an edge to it
    # (19 rows), or only to the third state (7 rows), which then has one.
    assert sum(part.num_distinct for part in parts(data)) == 26**2 + 2 * (19 * 26 + 7 * 19)


def test_even_a_tiny_split_gets_an_automaton_of_its_own():
    task = TrajectoryTask(num_states=2, num_actions=1, demo_steps=2, query_steps=2, kind="uniform")
    data = make_trajectories(task, sizes=(1000, 1, 1))
    assert [part.num_distinct for part in parts(data)] == [2, 1, 1]


def test_the_splits_draw_from_the_same_distribution_of_automata():
    # Spanning trees favour tables that leave state 0 at once. Those are found first.
    data = make_trajectories(TrajectoryTask.preset("3S3A", demo_steps=1, query_steps=1))
    loops = [(part.tables[:, 0] == 0).mean() for part in parts(data)]
    assert max(loops) - min(loops) < 0.015


def test_spanning_automata_reach_every_state_and_uniform_ones_need_not():
    spanning, uniform = (
        make_trajectories(TrajectoryTask.preset("3S3A", kind=kind), sizes=(200, 0, 0)).train
        for kind in ("spanning", "uniform")
    )
    assert all(len(reachable(table)) == 3 for table in spanning.tables)
    assert any(len(reachable(table)) < 3 for table in uniform.tables)


@pytest.mark.parametrize("name", ["3S3A", "5S5A"])
def test_the_absorbing_variant_has_exactly_one_such_state(name):
    data = make_trajectories(TrajectoryTask.preset(name, absorbing=True), sizes=(300, 0, 0))
    for table in data.train.tables.tolist():
        assert sum(set(row) == {state} for state, row in enumerate(table)) == 1


def test_another_query_length_changes_only_that_sets_queries():
    data, untouched = (make_trajectories("5S5A", sizes=SMALL) for _ in range(2))
    longer = data.test.with_query_steps(600)
    assert longer.targets.shape == (20, 600)
    assert longer.task == TrajectoryTask.preset("5S5A", query_steps=600)
    for row, first in enumerate(data.test.positions[:, 0]):
        assert np.array_equal(longer.tokens[row, : first - 1], data.test.tokens[row, : first - 1])
    assert (longer.solver_predictions("learning") == longer.targets).mean() > 0.99
    for a, b in zip(parts(data), parts(untouched), strict=True):
        assert np.array_equal(a.tokens, b.tokens)


def test_lengths_do_not_change_what_is_drawn_before_them():
    base, asked, shown = (
        make_trajectories(TrajectoryTask.preset("3S3A", **change), sizes=SMALL)
        for change in ({}, {"query_steps": 7}, {"demo_steps": 7})
    )
    for a, b, c in zip(parts(base), parts(asked), parts(shown), strict=True):
        assert np.array_equal(a.demonstrations.states, b.demonstrations.states)
        assert np.array_equal(a.tables, c.tables)
        assert np.array_equal(a.targets, c.targets)


def test_seeds_and_splits_have_walks_of_their_own():
    first, other = (make_trajectories("5S5A", sizes=SMALL, seed=seed) for seed in (0, 1))
    assert not automata(first.train).keys() & automata(other.train).keys()
    assert not np.array_equal(first.validation.queries.actions, first.test.queries.actions)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_trajectories("4S"), "like 3S3A or 5S5A"),
        (lambda: make_trajectories("3S3A", sizes=100), "three numbers"),
        (lambda: make_trajectories("3S3A", sizes=(0.6, 0.2, 0.2)), "integer"),
        (lambda: make_trajectories("3S3A", sizes=(0, 0, 0)), "at least one"),
        (lambda: make_trajectories("3S3A", seed=-1), "seed"),
        (lambda: make_trajectories(TrajectoryTask.preset("3S3A", num_states=1)), "only 1"),
        (lambda: TrajectoryTask.preset("3S3A", variation=20), "variation"),
        (lambda: TrajectoryTask.preset("3S3A", query_steps=0), "query_steps"),
        (lambda: TrajectoryTask.preset("3S3A", kind="tree"), "spanning"),
        (lambda: TrajectoryTask.preset("3S3A", absorbing="no"), "True or False"),
        (lambda: make_trajectories("3S3A", sizes=SMALL).test.solver_predictions("x"), "mode"),
    ],
)
def test_impossible_requests_are_refused(call, message):
    with pytest.raises(DataError, match=message):
        call()


def test_more_samples_than_any_memory_holds_are_refused():
    with pytest.raises(DataError, match=r"need at least [\d,]+ GB"):
        make_trajectories("5S5A", sizes=(10**9, 1, 1))
