"""Hidden states, noise, the table in the prompt, mixes, given automata, renaming and n-grams."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

import icl_data
from dfa_core import NFA, TransitionSystem
from icl_data import (
    DataError,
    TrajectorySplits,
    TrajectoryTask,
    make_trajectories,
    ngram_predictions,
)

SIZES = (60, 20, 40)
SMALL = TrajectoryTask(num_states=2, num_actions=4, num_demos=1, demo_steps=5, query_steps=4)
CYCLES = [TransitionSystem("ab", [[s, (s + 1) % n] for s in range(n)]) for n in (2, 3, 4, 7)]


def drawn(sizes=SIZES, **changes):
    return make_trajectories(TrajectoryTask.preset("3S3A", **changes), sizes=sizes)


def text(data, row):
    return [data.token_names[token] for token in data.tokens[row, : data.lengths[row]]]


def accuracy(data, mode="learning"):
    return (data.solver_predictions(mode) == data.targets)[data.targets >= 0].mean()


def canonical(table):
    """By trying every renaming."""
    size, width = table.shape
    return min(
        np.argsort(states)[table[np.ix_(states, actions)]].tobytes()
        for states in permutations(range(size))
        for actions in permutations(range(width))
    )


def test_hidden_states_leave_the_tokens_and_stay_targets():
    plain, half = drawn().train, drawn(hidden=0.5).train
    following = np.take_along_axis(half.tokens, half.positions + 1, axis=1)
    assert (half.targets == plain.targets).all() and 0.45 < half.hidden.mean() < 0.55
    assert (following == np.where(half.hidden, half.vocabulary.query, half.targets)).all()
    assert (half.tokens != plain.tokens).sum() == half.hidden.sum()
    assert plain.solver_is_ceiling and not half.solver_is_ceiling
    assert half.with_query_steps(50).hidden.any() and half.subset([1]).hidden.any()


def test_the_solver_is_told_no_hidden_state():
    plain, dark = (drawn(demo_steps=3, hidden=share).train for share in (0, 1))
    assert (dark.solver_predictions("learning") == plain.solver_predictions("free-running")).all()
    nearly = drawn(demo_steps=3, hidden=1e-12).train
    for mode in ("teacher-forced", "learning"):
        assert (nearly.solver_predictions(mode) == plain.solver_predictions(mode)).all()


def test_noise_changes_its_share_of_the_demonstrations_and_the_solver_outvotes_it():
    plain, noisy = drawn().train, drawn(noise=0.1).train
    true, shown = plain.demonstrations.states, noisy.demonstrations.states
    assert 0.08 < (true != shown)[true >= 0].mean() < 0.12
    assert (noisy.targets == plain.targets).all()
    assert accuracy(noisy, "teacher-forced") > 0.93
    assert accuracy(drawn(noise=2 / 3).train, "teacher-forced") < 0.45


def test_the_table_comes_first():
    data = drawn(table_in_prompt=True, num_demos=0, hidden=1).test
    listed = [f"s{s} a{a} s{t}" for (s, a), t in np.ndenumerate(data.tables[0])]
    assert " ".join(text(data, 0)).startswith(" ".join([*listed, "SEP QUERY"]))
    assert accuracy(data) == 1 and data.solver_is_ceiling


@pytest.mark.parametrize(
    "arguments",
    [{"task": ["3S3A", SMALL]}, {"task": SMALL, "automata": CYCLES, "disjoint": "none"}],
)
def test_each_sample_of_a_mix_reads_as_walks_on_its_own_table(arguments):
    splits = make_trajectories(**arguments, sizes=SIZES)
    for data in (splits.train, splits.test.with_query_steps(9), splits.fresh_train(1)):
        shapes = Counter()
        for row, table in enumerate(data.tables):
            shapes[(table >= 0).sum()] += 1
            *demos, query = (walk.split() for walk in " ".join(text(data, row)).split("SEP"))
            assert all(demos) and query.pop(0) == "QUERY"
            for walk in ([int(name[1:]) for name in names] for names in (*demos, query)):
                assert table[walk[:-1:2], walk[1::2]].tolist() == walk[2::2]
            asked = data.positions[row][data.positions[row] >= 0]
            assert len(asked) == len(query) // 2
            assert (data.tokens[row, asked + 1] == data.targets[row, : len(asked)]).all()
        assert len(shapes) > 1 and len(set(shapes.values())) == 1
        assert accuracy(data) > 0.6


def test_given_automata_are_shared_out_or_too_few():
    splits = make_trajectories(SMALL, automata=CYCLES, sizes=SIZES)
    assert [part.num_distinct for part in (splits.train, splits.validation, splits.test)] == [
        2,
        1,
        1,
    ]
    assert splits.renamed_share == 0 and splits.vocabulary.num_states == 7
    with pytest.raises(DataError, match="disjoint='none'"):
        make_trajectories(SMALL, automata=CYCLES[:1])
    with pytest.raises(DataError, match=r"automata\[0\]"):
        make_trajectories(SMALL, automata=[NFA])


@pytest.mark.parametrize("shape", [(3, 3), (4, 2), (6, 1), (2, 4)])
def test_the_renamed_share_is_that_of_trying_every_renaming(shape):
    task = TrajectoryTask(
        num_states=shape[0], num_actions=shape[1], demo_steps=1, query_steps=1, kind="uniform"
    )
    splits = make_trajectories(task, sizes=(40 if shape[1] != 3 else 300, 0, 40))
    known = set(map(canonical, splits.train.tables))
    expected = np.mean([canonical(table) in known for table in splits.test.tables])
    assert splits.renamed_share == expected > 0


def test_tables_that_colours_cannot_tell_apart_are_compared_exactly():
    def of(*successors):
        system = TransitionSystem("a", [[state] for state in successors])
        return make_trajectories(SMALL, automata=[system], sizes=(1, 0, 0)).train

    ring, triangles, shuffled = of(1, 2, 3, 4, 5, 0), of(1, 2, 0, 4, 5, 3), of(3, 5, 4, 1, 0, 2)
    assert TrajectorySplits(ring, ring, triangles).renamed_share == 0
    assert TrajectorySplits(ring, ring, shuffled).renamed_share == 1


@pytest.mark.parametrize(
    ("disjoint", "key"), [("tables", np.ndarray.tobytes), ("renaming", canonical)]
)
def test_neither_training_nor_fresh_samples_have_a_held_out_automaton(disjoint, key):
    splits = make_trajectories("3S3A", sizes=(200, 100, 100), disjoint=disjoint)
    held_out = {key(table) for part in (splits.validation, splits.test) for table in part.tables}
    epochs = [splits.fresh_train(epoch) for epoch in (0, 1, 2, 1)]
    assert not any(key(table) in held_out for data in epochs[:3] for table in data.tables)
    assert epochs[0] is splits.train and (epochs[1].tokens == epochs[3].tokens).all()
    assert len({data.tables.tobytes() for data in epochs}) == 3
    assert (splits.renamed_share == 0) == (disjoint == "renaming")


def test_every_option_survives_a_file(tmp_path):
    options = {"hidden": 0.5, "noise": 0.2, "table_in_prompt": True}
    splits = make_trajectories(
        [TrajectoryTask.preset(n, **options) for n in ("3S3A", "5S5A")], sizes=(9, 0, 3)
    )
    icl_data.save(splits, tmp_path / "data.npz")
    loaded = icl_data.load(tmp_path / "data.npz")
    for name in ("tokens", "positions", "targets", "tables", "hidden"):
        assert np.array_equal(getattr(loaded.train, name), getattr(splits.train, name))
    with pytest.raises(DataError, match="make_trajectories"):
        loaded.fresh_train(1)


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_ngrams_equal_plain_counting(order):
    data = make_trajectories(["3S3A", SMALL], sizes=(6, 0, 0)).train
    for row, found in enumerate(ngram_predictions(data, order, num_classes=5)):
        for position, answer in zip(data.positions[row], found, strict=True):
            seen = data.tokens[row, : position + 1].tolist()

            def counts(label, seen=seen):
                grams = [[*seen[len(seen) - back :], label] for back in reversed(range(order))]
                return [sum(seen[i : i + len(g)] == g for i in range(len(seen))) for g in grams]

            assert answer == (max(range(5), key=counts) if position >= 0 else -1)
