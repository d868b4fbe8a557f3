"""Samples are read back from their tokens alone, in plain Python."""

from itertools import groupby

import numpy as np
import pytest

from icl_data import DataError, TrajectoryTask, Vocabulary, make_trajectories

TASKS = [
    TrajectoryTask.preset("3S3A"),
    TrajectoryTask.preset("5S5A", kind="uniform"),
    TrajectoryTask.preset("5S5A", absorbing=True),
    TrajectoryTask(num_states=20, num_actions=10, num_demos=1, demo_steps=63, query_steps=7),
    TrajectoryTask(num_states=130, num_actions=1, demo_steps=9, query_steps=1, variation=1),
    TrajectoryTask(num_states=2, num_actions=4, num_demos=5, demo_steps=3, query_steps=4),
    TrajectoryTask(num_states=3, num_actions=2, num_demos=0, demo_steps=0, query_steps=4),
]


def parse(data, row):
    """The demonstrations and the query of one sample, as lists of tokens."""
    tokens = data.tokens[row, : data.lengths[row]].tolist()
    marker = tokens.index(data.vocabulary.query)
    runs = groupby(tokens[:marker], lambda token: token == data.vocabulary.separator)
    return [list(run) for separator, run in runs if not separator], tokens[marker + 1 :]


def steps(walk):
    return list(zip(walk[:-1:2], walk[1::2], walk[2::2], strict=True))


@pytest.mark.parametrize("task", TASKS)
def test_tokens_spell_walks_on_the_samples_own_table(task):
    data = make_trajectories(task, sizes=(30, 5, 5)).train
    for row, table in enumerate(data.tables):
        demos, query = parse(data, row)
        assert len(demos) == data.tokens[row].tolist().count(data.vocabulary.separator)
        assert (len(demos), len(steps(query))) == (task.num_demos, task.query_steps)
        assert len({demo[0] for demo in demos}) == min(task.num_demos, task.num_states)
        for walk in (*demos, query):
            for state, action, successor in steps(walk):
                assert action >= data.vocabulary.num_states
                assert table[state, action - data.vocabulary.num_states] == successor
        assert (data.tokens[row, data.lengths[row] :] == data.vocabulary.pad).all()


@pytest.mark.parametrize("task", TASKS)
def test_only_the_querys_next_states_are_scored(task):
    data = make_trajectories(task, sizes=(30, 5, 5)).train
    for row, length in enumerate(data.lengths):
        _, query = parse(data, row)
        assert data.positions[row].tolist() == list(range(length - len(query) + 1, length, 2))
        assert data.targets[row].tolist() == query[2::2]


@pytest.mark.parametrize(("name", "low", "high"), [("3S3A", 24, 36), ("5S5A", 72, 108)])
def test_demonstrations_vary_by_a_fifth(name, low, high):
    data = make_trajectories(name, sizes=(200, 0, 0)).train
    lengths = {len(demo) // 2 for row in range(len(data)) for demo in parse(data, row)[0]}
    assert lengths == set(range(low, high + 1))


@pytest.mark.parametrize("mode", ["free-running", "teacher-forced", "learning"])
def test_the_solver_answers_as_a_dictionary_filled_from_the_tokens_does(mode):
    task = TrajectoryTask.preset("5S5A", demo_steps=8, query_steps=40)
    data = make_trajectories(task, sizes=(0, 0, 50)).test
    predictions = data.solver_predictions(mode)
    assert 0.3 < (predictions == data.targets).mean() < 0.9
    for row, predicted in enumerate(predictions):
        demos, query = parse(data, row)
        known = {(state, action): to for demo in demos for state, action, to in steps(demo)}
        guess = max(range(5), key=[state for demo in demos for state in demo[::2]].count)
        answers = [query[0]]
        for state, action, successor in steps(query):
            believed = answers[-1] if mode == "free-running" else state
            answers.append(known.get((believed, action), guess))
            if mode == "learning":
                known[state, action] = successor
        assert predicted.tolist() == answers[1:]


def test_both_presets_share_the_papers_thirteen_tokens():
    small, large = (make_trajectories(name, sizes=(50, 0, 0)) for name in ("3S3A", "5S5A"))
    assert small.vocabulary == large.vocabulary
    assert (large.vocabulary.size, large.vocabulary.num_states) == (13, 5)
    assert np.unique(large.train.tokens).tolist() == list(range(13))
    used = [small.vocabulary.names[token] for token in np.unique(small.train.tokens)]
    assert used == ["s0", "s1", "s2", "a0", "a1", "a2", "SEP", "QUERY", "PAD"]


def test_one_vocabulary_covers_a_curriculum_and_a_smaller_one_is_refused():
    tall = TrajectoryTask(num_states=8, num_actions=2, demo_steps=5, query_steps=5)
    vocabulary = Vocabulary.covering("3S3A", tall)
    assert vocabulary == Vocabulary(8, 3)
    assert (
        make_trajectories("3S3A", sizes=(9, 0, 0), vocabulary=vocabulary).train.tokens.max() == 13
    )
    with pytest.raises(DataError, match="covering"):
        make_trajectories("5S5A", sizes=(1, 0, 0), vocabulary=vocabulary)


def test_a_subset_keeps_its_rows():
    data = make_trajectories("3S3A", sizes=(6, 0, 0)).train
    for rows in (slice(1, 4, 2), [1, 3], np.isin(range(6), [1, 3])):
        subset = data.subset(rows)
        assert [parse(subset, 0), parse(subset, 1)] == [parse(data, 1), parse(data, 3)]
        assert np.array_equal(subset.tables, data.tables[[1, 3]])
    assert data.subset([]).solver_predictions("learning").shape == (0, 30)
    with pytest.raises(DataError, match="set of 6"):
        data.subset([6])
