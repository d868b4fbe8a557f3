"""RegBench against its published rules and its published n-gram figures."""

from types import SimpleNamespace

import numpy as np
import pytest

import icl_data
from icl_data import DataError, make_regbench, ngram_probabilities


@pytest.fixture(scope="module")
def test():
    return make_regbench(sizes=(0, 0, 400)).test.with_distributions()


def scores(data, probabilities):
    true, found = data.targets[data.positions >= 0], probabilities[data.positions >= 0]
    legal = true[np.arange(len(true)), found.argmax(axis=1)] > 0
    return legal.mean(), np.abs(true - found).sum(axis=1).mean() / 2


@pytest.mark.parametrize(("order", "published"), [(2, (0.834, 0.337)), (3, (0.937, 0.265))])
def test_the_ngrams_score_as_published(test, order, published):
    found = ngram_probabilities(test, order, num_classes=18, separator=test.separator)
    assert scores(test, found) == pytest.approx(published, abs=0.02)


def test_prompts_and_automata_follow_the_rules(test):
    prompts = [test.strings(row) for row in range(len(test))]
    assert {len(strings) for strings in prompts} == set(range(10, 20))
    assert {len(string) for strings in prompts for string in strings} == set(range(1, 50))
    automata = [test.automaton(row) for row in range(len(test))]
    assert max(automaton.num_states for automaton in automata) == 12
    assert {int(n) for a in automata for n in (a.probabilities > 0).sum(axis=1)} == {1, 2, 3}
    for automaton in automata[:50]:
        language = automaton.support(end=False)
        assert language.num_states == automaton.num_states + 1


def test_targets_are_what_the_automaton_gives_after_each_prefix(test):
    letters = make_regbench(sizes=(0, 0, 5)).test
    for row in range(5):
        strings, asked = test.strings(row), test.positions[row] >= 0
        prefixes = [string[:end] for string in strings for end in range(len(string))][1:]
        true = test.automaton(row).next_probabilities(prefixes)
        np.testing.assert_allclose(test.targets[row, asked], true[:, :-1], atol=1e-6)
        following = [letters.class_names[c] for c in letters.targets[row] if c >= 0]
        assert following == [letter for string in strings for letter in string][1:]
        after = test.tokens[row, test.positions[row, asked] + 1]
        assert [test.token_names[token] for token in after] == following


def test_walks_pick_their_edges_uniformly(test):
    asked = test.positions >= 0
    letters = np.take_along_axis(test.tokens, test.positions + 1, axis=1)[asked]
    legal = test.targets[asked] > 0
    rank = legal.cumsum(axis=1)[np.arange(len(letters)), letters]
    for edges in (2, 3):
        shares = np.bincount(rank[legal.sum(axis=1) == edges])[1:]
        assert shares / shares.sum() == pytest.approx([1 / edges] * edges, abs=0.01)


def test_no_automaton_repeats_and_the_test_prompts_depend_on_the_seed_alone(test):
    data = make_regbench(sizes=(200, 50, 20))
    parts = data.train, data.validation, data.test
    assert len({part.automaton(row) for part in parts for row in range(len(part))}) == 270
    assert np.array_equal(data.test.tokens, test.subset(slice(20)).tokens)
    assert make_regbench(sizes=(0, 0, 1), seed=1).test.strings(0) != test.strings(0)


def test_an_ngram_backs_off_and_starts_afresh_with_each_string():
    data = SimpleNamespace(tokens=[[0, 1, 3, 0, 1, 0]], positions=[[2, 5, -1]])

    def found(order, **options):
        return ngram_probabilities(data, order, num_classes=3, separator=3, **options)[0]

    assert found(3, smooth=False).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0]]
    # Both earlier 0s were followed by 1. The last third goes as the 1-gram has it, 3 to 2.
    assert found(2)[1] == pytest.approx([1 / 5, 2 / 3, 2 / 15])


def test_files_hold_splits_and_single_sets(tmp_path, test):
    data = make_regbench(sizes=(3, 0, 2))
    icl_data.save(data, tmp_path / "splits.npz")
    again = icl_data.load(tmp_path / "splits.npz")
    assert np.array_equal(again.train.targets, data.train.targets)
    assert (len(again.validation), again.test.automaton(1)) == (0, data.test.automaton(1))
    few = test.subset([1, 4])
    icl_data.save(few, tmp_path / "one.npz")
    assert np.array_equal(icl_data.load(tmp_path / "one.npz").targets, few.targets)
    few.tables = few.tables[::-1]
    icl_data.save(few, tmp_path / "one.npz")
    with pytest.raises(DataError, match="does not allow"):
        icl_data.load(tmp_path / "one.npz")


@pytest.mark.parametrize("sizes", [(0, 0, 0), (1, 2), (1, -1, 1), (10**9, 1, 1)])
def test_bad_sizes_are_refused(sizes):
    with pytest.raises(DataError):
        make_regbench(sizes=sizes)
