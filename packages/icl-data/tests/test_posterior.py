"""The beam search against a sum over every table."""

import itertools

import numpy as np
import pytest

from icl_data import TrajectoryTask, make_trajectories, posterior_probabilities


def by_enumeration(data, row):
    size, width = (data.tables[row, :, 0] >= 0).sum(), (data.tables[row, 0] >= 0).sum()
    tables = np.array(list(itertools.product(range(size), repeat=size * width)))
    tables, each, noise = tables.reshape(-1, size, width), np.arange(len(tables)), data.task.noise
    weights, demos = np.ones(len(tables)), data.demonstrations
    for states, actions in zip(demos.states[row], demos.actions[row], strict=True):
        total = 0
        for start in range(size):
            path = [np.full(len(tables), start)]
            for action in actions[actions >= 0]:
                path.append(tables[each, path[-1], action])
            same = states[states >= 0] == np.array(path).T
            total += np.where(same, 1 - noise, noise / (size - 1)).prod(axis=1)
        weights *= total
    state, found = np.full(len(tables), data.queries.states[row, 0]), []
    for step, action in enumerate(data.queries.actions[row]):
        state = tables[each, state, action]
        found.append(np.bincount(state, weights, data.vocabulary.num_states) / weights.sum())
        weights *= data.hidden[row, step] | (state == data.targets[row, step])
    return np.array(found)


def drawn(count, **changes):
    lengths = {"query_steps": 6, "variation": 0.7, "num_demos": 2}
    tasks = [TrajectoryTask.preset(name, **lengths, **changes) for name in ("3S2A", "2S2A")]
    data = make_trajectories(tasks, sizes=(0, 0, count)).test
    return data, np.array([by_enumeration(data, row) for row in range(count)])


@pytest.mark.parametrize("hidden", [0, 0.6])
def test_it_is_exact_without_noise(hidden):
    data, true = drawn(10, demo_steps=3, hidden=hidden)
    np.testing.assert_allclose(posterior_probabilities(data, beam=1000), true, atol=1e-5)


def test_with_noise_it_closes_most_of_the_solvers_gap_to_the_exact_posterior():
    data, true = drawn(100, demo_steps=30, noise=0.2, hidden=0.5)

    def shortfall(classes):
        return true.max(axis=2).mean() - np.take_along_axis(true, classes[..., None], 2).mean()

    own = shortfall(posterior_probabilities(data).argmax(axis=2))
    assert own < shortfall(data.solver_predictions("learning")) / 3


@pytest.mark.parametrize("changes", [{"noise": 0.3}, {"hidden": 0.7, "demo_steps": 5}])
def test_the_usual_beam_beats_the_solver_and_a_beam_of_one_does_not_fail(changes):
    data = make_trajectories(TrajectoryTask.preset("3S3A", **changes), sizes=(0, 0, 100)).test
    usual, narrow = (posterior_probabilities(data, beam=beam) for beam in (32, 1))
    np.testing.assert_allclose(narrow.sum(axis=2), 1, atol=1e-5)
    accuracy = (usual.argmax(axis=2) == data.targets).mean()
    assert accuracy > (data.solver_predictions("learning") == data.targets).mean()


@pytest.mark.parametrize(
    ("name", "changes"),
    [("1S2A", {"noise": 1}), ("2S2A", {"num_demos": 0}), ("2S2A", {"demo_steps": 0, "noise": 0.5})],
)
def test_degenerate_tasks_give_distributions(name, changes):
    data = make_trajectories(TrajectoryTask.preset(name, **changes), sizes=(0, 0, 2)).test
    np.testing.assert_allclose(posterior_probabilities(data).sum(axis=2), 1, atol=1e-5)


def test_a_table_is_read_from_the_prompt():
    changes = {"table_in_prompt": True, "num_demos": 0, "hidden": 0.5}
    tasks = [TrajectoryTask.preset(name, **changes) for name in ("3S2A", "2S3A")]
    data = make_trajectories(tasks, sizes=(0, 0, 10)).test
    assert (posterior_probabilities(data).argmax(axis=2) == data.targets).all()
    data.tokens[:, 2:18:3] = 0
    assert (posterior_probabilities(data).argmax(axis=2) != data.targets).any()
