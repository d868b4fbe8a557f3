from collections import Counter

import numpy as np
import pytest

from dfa_core import (
    AutomatonError,
    Trajectories,
    TransitionSystem,
    random_tables,
    random_walks,
    recover_tables,
    shortest_demonstration_length,
    solve,
)

MODES = ("free-running", "teacher-forced", "learning")


def steps(states, actions):
    return [step for step in zip(states, actions, states[1:], strict=False) if step[1] >= 0]


def reference_solver(demonstrations, query, mode):
    table, visits = {}, Counter()
    for states, actions in demonstrations:
        visits.update(state for state in states if state >= 0)
        for state, action, successor in steps(states, actions):
            table.setdefault((state, action), successor)
    guess, predictions = max(sorted(visits), key=visits.get), []
    for state, action, successor in steps(*query):
        seen = predictions[-1] if mode == "free-running" and predictions else state
        predictions.append(table.get((seen, action), guess))
        if mode == "learning":
            table.setdefault((state, action), successor)
    return predictions + [-1] * (len(query[1]) - len(predictions))


@pytest.mark.parametrize("mode", MODES)
def test_the_solver_matches_a_plain_one_on_padded_batches(mode):
    rng, tables = np.random.default_rng(0), random_tables(100, 4, 3, seed=0)
    shown = random_walks(
        tables, rng.integers(4, size=(100, 2)), rng.integers(9, size=(100, 2)), seed=1
    )
    asked = random_walks(tables, rng.integers(4, size=100), rng.integers(20, size=100), seed=2)
    for n, predictions in enumerate(solve(shown, asked, mode=mode).tolist()):
        demonstrations = zip(shown.states[n], shown.actions[n], strict=True)
        assert predictions == reference_solver(
            demonstrations, (asked.states[n], asked.actions[n]), mode
        )


def test_recovery_reports_unknowns_and_contradictions():
    recovery = recover_tables(Trajectories([[0, 1, 0, 0, -1]], [[0, 1, 0, -1]]), 2, 2)
    assert recovery.tables.tolist() == [[[1, -1], [-1, 0]]]
    assert np.argwhere(recovery.unknown).tolist() == [[0, 0, 1], [0, 1, 0]]
    assert np.argwhere(recovery.contradictions).tolist() == [[0, 0, 0]]


def test_the_solver_reaches_the_papers_accuracy_on_5s5a():
    rng, count = np.random.default_rng(0), 8000
    tables, starts = random_tables(count, 5, 5, seed=rng), rng.random((count, 5)).argsort()[:, :3]
    shown = random_walks(tables, starts, rng.integers(72, 109, size=(count, 3)), seed=rng)
    asked = random_walks(tables, rng.integers(5, size=count), 100, seed=rng)
    free, forced, ceiling = (
        (solve(shown, asked, mode=m) == asked.states[:, 1:]).mean() for m in MODES
    )
    assert free == pytest.approx(0.9961, abs=0.001)
    assert free < forced < ceiling < 1


def test_the_shortest_length_can_be_one():
    # With 2 states, 1 action and a walk from each state, one step shows the whole table.
    assert shortest_demonstration_length(2, 1, seed=0, target=1, demonstrations=2, samples=50) == 1


def test_the_shortest_length_reaches_the_target_on_fresh_automata():
    length = shortest_demonstration_length(5, 5, seed=0, target=0.9, samples=2000)
    rng, tables = np.random.default_rng(1), random_tables(4000, 5, 5, seed=1)
    asked = random_walks(tables, rng.integers(5, size=4000), 100, seed=rng)
    starts = rng.random((4000, 5)).argsort()[:, :3]
    below, above = (
        solve(random_walks(tables, starts, n, seed=rng), asked, mode="free-running")
        == asked.states[:, 1:]
        for n in (length - 2, length + 2)
    )
    assert below.mean() < 0.9 < above.mean()


def test_an_unreachable_target_is_reported_with_the_accuracy_reached():
    with pytest.raises(AutomatonError, match=r"reaches only \d\d\.\d\d%"):
        shortest_demonstration_length(4, 1, seed=0, demonstrations=1, kind="uniform", samples=20)


@pytest.mark.parametrize(("states", "actions"), [(1, 1), (6, 1), (5, 2), (20, 10)])
def test_spanning_tables_reach_every_state_from_the_first(states, actions):
    for table in random_tables(100, states, actions, seed=0):
        reached = {0}
        for _ in range(states):
            reached.update(table[list(reached)].ravel().tolist())
        assert len(reached) == states


@pytest.mark.parametrize("kind", ["spanning", "uniform"])
def test_the_absorbing_variant_has_exactly_one_absorbing_state(kind):
    for table in random_tables(100, 3, 2, seed=0, kind=kind, absorbing=True):
        assert TransitionSystem("ab", table).complexity().absorbing_states == 1


def test_uniform_tables_cover_all_2028_absorbing_3s3a_automata():
    tables = random_tables(40_000, 3, 3, seed=0, kind="uniform", absorbing=True)
    assert len(np.unique(tables.reshape(-1, 9) @ 3 ** np.arange(9))) == 2028


def test_walks_follow_their_table_for_their_length():
    tables, lengths = random_tables(3, 4, 2, seed=0), [[0, 5], [3, 1], [2, 2]]
    walks = random_walks(tables, [[0, 1], [2, 3], [1, 1]], lengths, seed=0)
    assert walks.states[..., 0].tolist() == [[0, 1], [2, 3], [1, 1]]
    for n, d in np.ndindex(3, 2):
        taken = steps(walks.states[n, d], walks.actions[n, d])
        assert len(taken) == lengths[n][d]
        assert all(tables[n, state, action] == successor for state, action, successor in taken)


WALK = Trajectories([[0, 1]], [[0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: random_tables(1, 0, 2, seed=0), "num_states"),
        (lambda: random_tables(1, 2, 2, seed=0, kind="tree"), "kind"),
        (lambda: random_tables(1, 2, 2, seed=None), "seed"),
        (lambda: random_walks([[[0]]], [1], 3, seed=0), r"starts\[0\] is 1"),
        (lambda: random_walks([[[0]]], [0], [1, 2], seed=0), "broadcast"),
        (lambda: Trajectories([[0, 1]], [[0, 1]]), "one state more"),
        (lambda: Trajectories([[0, -1]], [[0]]), "Pad"),
        (lambda: recover_tables(WALK, 1, 1), r"states\[0\]\[1\] is 1"),
        (lambda: solve(WALK, WALK, mode="free"), "mode"),
        (lambda: solve(WALK, Trajectories([0, 1], [0]), mode="learning"), "shape"),
        (lambda: shortest_demonstration_length(3, 3, seed=0, target=99.5), "target"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(AutomatonError, match=message):
        call()
