import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pytest

from dfa_core import ProbabilisticAutomaton
from lstar_extract import FunctionModel, extract_probabilistic
from probabilistic_targets import (
    HiddenMarkov,
    blurred,
    counter,
    random_automaton,
    random_distributions,
)


def run(model, alphabet, queries=6000, **settings):
    return extract_probabilistic(model, alphabet, max_queries=queries, time_limit=None, **settings)


def prefixes_of(words):
    return [word[:n] for word in words for n in range(len(word) + 1)]


def tvd(one, other):
    return np.abs(one - other).sum(axis=1) / 2


def assert_recovered(result, target):
    found = result.automaton
    assert found.num_states == target.num_states and result.stop_reason == "converged"
    # Both are minimal, and so numbered alike.
    assert (found.transitions == target.minimize().transitions).all()
    np.testing.assert_allclose(found.probabilities, target.minimize().probabilities, atol=1e-9)
    assert result.fidelity.tvd < 1e-9 and result.fidelity.agreement == pytest.approx(1)


KINDS = {
    "plain": {},
    "two distributions": {"kinds": 2},
    "impossible symbols": {"kinds": 4, "possible": 0.4},
    "rarely ends": {"end": 1e-5, "kinds": 3},
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_a_deterministic_target_is_recovered(kind, seed):
    target = random_automaton(20, 5, seed, **KINDS[kind])
    assert_recovered(run(target.next_probabilities, target.alphabet), target)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_so_is_one_of_100_states_and_20_symbols(kind):
    target = random_automaton(100, 20, 7, **KINDS[kind])
    assert_recovered(run(target.next_probabilities, target.alphabet, 100_000), target)


@pytest.mark.parametrize(
    "target",
    [
        counter(9),
        ProbabilisticAutomaton("a", [[0]], [[0.0, 1.0]]),
        ProbabilisticAutomaton("a", [[0]], [[1.0, 0.0]]),
        ProbabilisticAutomaton("a", [[1], [2], [3], [0]], [[1.0, 0.0]] * 3 + [[0.5, 0.5]]),
    ],
)
def test_states_that_differ_only_later_and_degenerate_targets(target):
    assert_recovered(run(target.next_probabilities, target.alphabet, 3000), target)


def ring(size):
    ends = np.random.default_rng(0).uniform(0, 0.1, size)
    table = [[(state + 1) % size] for state in range(size)]
    return ProbabilisticAutomaton("a", table, np.column_stack([1 - ends, ends]))


def lock(size, chance):
    """Only a run of unlikely a's reaches the one state with another distribution."""
    table = [[min(state + 1, size - 1), 0] for state in range(size)]
    rows = [[chance, 0.5 - chance, 0.5]] * (size - 1) + [[0.3, 0.3, 0.4]]
    return ProbabilisticAutomaton("ab", table, rows)


@pytest.mark.parametrize(
    "target",
    [random_automaton(60, 2, 15, end=0.45), ring(45), lock(7, 1e-4)],
    ids=["short words", "one symbol", "lock"],
)
def test_states_that_the_words_seldom_reach_are_found(target):
    words = target.sample(300, seed=1)
    assert_recovered(run(target.next_probabilities, target.alphabet, 20_000, words=words), target)


def test_a_counterexample_that_there_was_no_budget_to_mend_is_not_convergence():
    target = lock(5, 1e-4)
    words = target.sample(50, seed=1)
    for queries in range(20, 80, 3):
        asked = []

        def model(batch, asked=asked):
            asked.extend(batch)
            return target.next_probabilities(batch)

        result = run(model, "ab", queries, words=words)
        errors = tvd(target.next_probabilities(asked), result.automaton.next_probabilities(asked))
        assert result.stop_reason == ("queries" if errors.max() > 1e-4 else "converged")


def test_a_function_is_never_asked_past_an_impossible_step_or_its_longest_word():
    target = random_automaton(12, 4, 1, kinds=3, possible=0.5)

    def strict(words):
        assert np.isfinite(target.log_probabilities(words, end=False)).all()
        assert max(map(len, words)) <= 14
        return target.next_probabilities(words)

    words = [*target.sample(300), *itertools.product(target.alphabet, repeat=3)]
    result = run(FunctionModel(strict, max_length=14), target.alphabet, words=words)
    assert_recovered(result, target)
    assert any("probability of 0" in note for note in result.notes)
    assert any("only up to 14 symbols" in note for note in result.notes)


def test_a_blurred_counter_comes_out_at_its_own_size():
    target = counter(5)
    result = run(blurred(target, 0.1), target.alphabet, 12_000)
    assert (result.automaton.transitions == target.minimize().transitions).all()
    assert result.fidelity.unseen.tvd < 0.3 * result.ngram.unseen.tvd


def test_a_hidden_markov_model_is_closer_than_the_ngram_at_every_size():
    model = HiddenMarkov(8, 4, 3, concentration=0.1)
    result = run(model, model.alphabet, 12_000, max_states=20)
    assert result.frontier[-1].automaton.num_states <= 20
    assert all(entry.fidelity.tvd <= 1.05 * entry.ngram.tvd for entry in result.frontier)
    assert result.fidelity.tvd < 0.6 * result.ngram.tvd
    tvds = [entry.validation_tvd for entry in result.frontier]
    assert tvds == sorted(tvds, reverse=True)
    assert result.smallest(1.0) is result.frontier[0] and result.smallest(0) is result.frontier[-1]


def test_the_prefix_that_shows_a_word_to_be_impossible_counts_as_seen():
    from lstar_extract._base.codes import Codec
    from lstar_extract._teacher.budget import Budget
    from lstar_extract._teacher.distributions import PrefixOracle

    target = ProbabilisticAutomaton("ab", [[0, 0]], [[0.5, 0, 0.5]])
    codec = Codec("ab")
    oracle = PrefixOracle(target.next_probabilities, codec, Budget())
    oracle.start()
    held_out = oracle.follow(codec.encode(["aa", "aaa"]))
    oracle.ask(codec.encode(["aab"]))
    assert oracle.seen[held_out].tolist() == [True, False]


def test_random_distributions_do_not_beat_the_unigram_on_unseen_prefixes():
    result = run(random_distributions(3), "abc", 12_000)
    assert result.automaton.num_states <= 15
    for entry in result.frontier:
        assert entry.fidelity.unseen.tvd_interval[1] >= result.unigram.unseen.tvd
    # Short prefixes repeat, so the mean over all of them does reward learning by heart.
    assert result.frontier[-1].fidelity.tvd < result.unigram.tvd_interval[0]
    assert "not clearly closer" in result._repr_html_()


def test_fidelity_is_what_a_plain_loop_computes():
    target = random_automaton(8, 3, 2, possible=0.7)
    words, tests = target.sample(400, seed=1), target.sample(150, seed=2)
    asked = []

    def model(batch):
        asked.extend(batch)
        return target.next_probabilities(batch)

    result = run(model, target.alphabet, 50_000, words=words, test_words=tests, max_states=3)
    prefixes = prefixes_of(tests)
    truth, ours = target.next_probabilities(prefixes), result.automaton.next_probabilities(prefixes)
    floored = np.maximum(ours, 1e-6) / np.maximum(ours, 1e-6).sum(axis=1, keepdims=True)
    kl = [
        sum(p * math.log(p / q) for p, q in zip(*rows, strict=True) if p)
        for rows in zip(truth, floored, strict=True)
    ]
    fidelity = result.fidelity
    assert (fidelity.words, fidelity.prefixes) == (150, len(prefixes))
    assert fidelity.tvd == pytest.approx(tvd(truth, ours).mean())
    assert fidelity.kl == pytest.approx(np.mean(kl))
    assert fidelity.agreement == pytest.approx((truth.argmax(1) == ours.argmax(1)).mean())
    assert fidelity.tvd_interval[0] < fidelity.tvd < fidelity.tvd_interval[1]
    # The learner's own queries can only take more away.
    shared = set(prefixes_of(words))
    new = sum(prefix not in shared for prefix in prefixes)
    assert 0.9 * new < fidelity.unseen.prefixes <= new
    assert result.queries == len(set(asked)) == len(asked) - 1


def test_a_tie_in_the_automaton_scores_its_share():
    target = ProbabilisticAutomaton("ab", [[1, 1], [0, 0]], [[0.7, 0.3, 0], [0.3, 0.7, 0]])
    words = ["aab", "bba"] * 100
    result = run(target.next_probabilities, "ab", words=words, test_words=["a"], max_states=2)
    assert result.fidelity.agreement == 1 and result.fidelity.tvd_interval == (0, 1)
    even = ProbabilisticAutomaton("ab", [[0, 0]], [[0.45, 0.45, 0.1]])
    assert run(even.next_probabilities, "ab", 500).fidelity.agreement == 1


@pytest.mark.slow
def test_the_interval_covers_the_true_distance_about_as_often_as_it_says():
    target = random_automaton(6, 3, 5)
    many = prefixes_of(target.sample(4000, seed=9, max_length=100))
    truth, covered = target.next_probabilities(many), 0
    for seed in range(20):
        result = run(target.next_probabilities, target.alphabet, 3000, max_states=1, seed=seed)
        low, high = result.fidelity.tvd_interval
        covered += low <= tvd(truth, result.automaton.next_probabilities(many)).mean() <= high
        assert high - low < 0.15
    assert covered >= 16


def plain_ngram(words, model, order, size):
    """Back-off to the longest of the commonest contexts, with dictionaries."""
    prefixes = prefixes_of(words)

    def contexts(prefix):
        marked = ("^", *prefix)
        return [marked[len(marked) - n :] for n in range(min(order - 1, len(marked)), -1, -1)]

    counts = Counter(context for prefix in prefixes for context in contexts(prefix))
    ranked = sorted(counts, key=lambda context: (-counts[context], len(context)))
    for kept in (set(ranked[:count]) for count in range(size, len(ranked) + 1)):
        groups = defaultdict(list)
        for prefix, row in zip(prefixes, model(prefixes), strict=True):
            groups[next(c for c in contexts(prefix) if c in kept)].append(row)
        if len(groups) == size:
            break
    means = {context: np.mean(rows, axis=0) for context, rows in groups.items()}
    return lambda asked: np.array(
        [means[next(filter(means.__contains__, contexts(p)))] for p in asked]
    )


@pytest.mark.parametrize(("order", "size"), [(1, 1), (2, 4), (3, 7), (4, 12)])
def test_the_ngram_is_the_one_that_dictionaries_give(order, size):
    from lstar_extract._base.codes import Codec
    from lstar_extract._probabilistic.ngrams import Ngrams
    from lstar_extract._probabilistic.prefix_tree import PrefixTree
    from lstar_extract._teacher.budget import Budget
    from lstar_extract._teacher.distributions import PrefixOracle

    model, codec = HiddenMarkov(5, 3, 0), Codec("abc")
    words = ProbabilisticAutomaton("abc", [[0] * 3], [[0.55, 0.25, 0.1, 0.1]]).sample(200)
    oracle = PrefixOracle(model, codec, Budget())
    oracle.start()
    paths = [oracle.follow(codec.encode(prefixes_of([word]))) for word in words]
    machine = dict(Ngrams(PrefixTree(oracle, paths), size).by_order(size))[order]
    ours, asked = ProbabilisticAutomaton("abc", machine.table, machine.rows), prefixes_of(words)
    assert ours.num_states == size
    expected = plain_ngram(words, model, order, size)(asked)
    np.testing.assert_allclose(ours.next_probabilities(asked), expected, atol=1e-9)
