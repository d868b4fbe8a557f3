import pytest

from learning_models import Recorded, all_words, matching, more_ones, random_words
from lstar_extract import Direct, Passive, extract

METHODS = ["auto", "direct", Direct(learner="lstar"), Passive(merged_states=8, patience=1)]


@pytest.mark.parametrize("method", METHODS)
def test_the_labels_of_the_test_words_do_not_change_the_automaton(method):
    words = random_words(300)
    test_words = {word for word in random_words(200, longest=90, seed=1) if len(word) > 60}

    def run(lie):
        def model(batch):
            labels = more_ones(batch)
            return [x != (lie and w in test_words) for w, x in zip(batch, labels, strict=True)]

        return extract(
            model,
            "01",
            words=[*words, *test_words],
            test_words=test_words,
            method=method,
            max_queries=2000,
            time_limit=None,
        )

    honest, lying = run(False), run(True)
    assert honest.test_words_asked == 0
    assert honest.automaton == lying.automaton
    assert [e.automaton for e in honest.frontier] == [e.automaton for e in lying.frontier]
    assert honest.fidelity.rate == pytest.approx(1 - lying.fidelity.rate)


@pytest.mark.parametrize("method", METHODS)
def test_a_test_word_is_no_counterexample_even_as_a_prefix_or_a_repeat(method):
    words = [*all_words("ab", 6), "abba"]
    result = extract(
        matching("abba"), "ab", words=words, test_words=["abba"], method=method, max_queries=3000
    )
    assert result.automaton.is_empty()
    assert result.held_out.kept.count + result.held_out.dropped.count == 1
    assert 0.0 in (result.held_out.kept.rate, result.held_out.dropped.rate)


def test_given_test_words_count_whether_asked_or_not_and_are_never_replaced():
    result = extract(matching("a*"), "ab", test_words=["", "a", "ab" * 40], max_queries=3000)
    assert result.test_words_asked == result.held_out.dropped.count == 2
    assert result.held_out.dropped_by_label == {True: 2}
    assert result.test_labels == {(): True, ("a",): True, tuple("ab" * 40): False}
    assert (result.held_out.all.count, result.held_out.fresh.count) == (3, 0)
    assert result.test_source == "the given test words"


def test_a_fifth_of_the_distinct_words_is_held_out():
    words = all_words("01", 9)[:1000]
    result = extract(more_ones, "01", words=words * 2, method="direct", max_states=3)
    assert result.fidelity.count == len(result.test_labels) == 200
    assert set(result.test_labels) < set(words)


def test_the_default_distribution_is_named():
    result = extract(more_ones, "01", method="direct", max_states=3)
    assert result.test_source.startswith("random words of 9 to 21 uniform symbols")
    assert list(result.fidelity_by_length) == list(range(9, 22))


def test_learning_never_sees_the_target():
    plain, aimed = Recorded(more_ones), Recorded(more_ones)
    shared = {"method": "direct", "max_queries": 5000, "time_limit": None}
    without = extract(plain, "01", **shared)
    assert extract(aimed, "01", target="1*", **shared).frontier == without.frontier
    assert aimed.batches[: len(plain.batches)] == plain.batches


@pytest.mark.parametrize("method", ["auto", "passive"])
def test_own_longer_words_are_scored_and_kept_from_learning(method):
    def model(words):
        return [len(word) % 2 == 0 and len(word) < 50 for word in words]

    longer = [tuple("01" * n) for n in range(20, 30)]
    words = [*all_words("01", 6), *longer]
    result = extract(model, "01", words=words, longer_words=longer, method=method, max_states=2)
    assert result.held_out.longer_labels == dict(zip(longer, model(longer), strict=True))
    assert (result.fidelity_longer.rate, result.fidelity_longer.count) == (0.5, 10)
    assert {y: f.rate for y, f in result.fidelity_longer_by_class.items()} == {True: 1, False: 0}
    assert result.held_out.longer_source == "the given longer words, of 40 to 58 symbols"


@pytest.mark.parametrize("seed", range(6))
def test_without_a_budget_no_word_is_said_to_be_left_out(seed):
    result = extract(matching("a*"), "ab", words=all_words("ab", 2), time_limit=None, seed=seed)
    assert not any("subsampled" in note for note in result.notes)
