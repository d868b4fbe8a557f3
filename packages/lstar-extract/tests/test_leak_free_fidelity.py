"""Models that nothing can learn must score as such, whatever a learner asks."""

import math
import re

import pytest

from dfa_core import DFA
from learning_models import Recorded, all_words, coin, flipped, matching, more_ones, no_three_zeros
from lstar_extract import Direct, FunctionModel, GivenWords, Passive, evaluate, extract

METHODS = ["auto", "direct", Direct(learner="lstar"), Passive(merged_states=16, patience=1)]
WORDS = {"01": all_words("01", 10), "abc": all_words("abc", 6)}


def parity(words):
    return [word.count("1") % 2 == 0 for word in words]


@pytest.mark.parametrize(("alphabet", "longest"), [("01", 4), ("01", 8), ("1", 20)])
def test_a_coin_with_so_few_words_that_all_are_learned_by_heart_gets_a_few_states(
    alphabet, longest
):
    model = FunctionModel(coin, max_length=longest)
    assert extract(model, alphabet, words=all_words(alphabet, longest)).automaton.num_states <= 4


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", [0, 1])
def test_noisy_parity_gives_two_states(method, seed):
    model = flipped(parity, percent=5, salt=str(seed))
    shared = {"max_queries": 10_000, "time_limit": None, "seed": seed}
    result = extract(model, "01", words=WORDS["01"], method=method, **shared)
    assert result.automaton == DFA("01", [[0, 1], [1, 0]], [0])
    assert 0.88 < result.fidelity.rate < 0.99


def test_fresh_words_join_the_guard_only_where_the_words_were_drawn_too():
    model = Recorded(long_cycle := matching("(a{90})*"))
    settings = {"method": Direct(checks=[GivenWords()]), "max_queries": 3000, "time_limit": None}
    drawn = extract(model, "a", **settings)
    parts = drawn.held_out
    assert parts.kept.count + parts.dropped.count == parts.all.count == len(drawn.test_labels)
    assert parts.kept.count + parts.fresh.count == parts.unasked.count
    assert parts.dropped.count >= parts.fresh.count > 0
    assert parts.fresh == evaluate(drawn.automaton, long_cycle, parts.fresh_words)
    assert not drawn.test_labels.keys() & parts.fresh_labels
    assert all(model.words.count(word) == 1 for word in parts.fresh_words)
    given = extract(coin, "01", words=all_words("01", 8), **settings)
    assert given.held_out.dropped.count > given.held_out.fresh.count == 0


def test_an_automaton_that_could_have_memorised_its_few_test_words_is_not_measured():
    few = extract(
        FunctionModel(matching("(aaa)*"), max_length=3),
        "a",
        words=all_words("a", 3),
        test_words=["a", "aa"],
    )
    assert (few.automaton.num_states, few.test_words_asked) == (3, 2)
    assert (few.fidelity.count, few.fidelity.low, few.fidelity.high) == (0, 0, 1)
    assert math.isnan(few.fidelity.rate) and not few.fidelity_by_length
    assert any("could not be measured" in note for note in few.notes)


def test_longer_words_show_an_automaton_that_only_holds_for_short_ones():
    def model(words):
        return [x != (len(w) > 60) for w, x in zip(words, no_three_zeros(words), strict=True)]

    words = [word * 6 for word in WORDS["01"]]
    result = extract(model, "01", words=words, method="direct", max_states=3, time_limit=None)
    assert {len(word) for word in result.held_out.longer_labels} == set(range(61, 81))
    assert "61 to 80" in result.held_out.longer_source
    assert result.fidelity_longer == evaluate(
        result.automaton, model, result.held_out.longer_labels
    )
    assert result.fidelity_longer.rate < 0.5 < result.fidelity.rate


def test_passive_asks_no_word_that_it_was_not_given():
    model = Recorded(no_three_zeros)
    result = extract(model, "01", words=all_words("01", 7), method=METHODS[-1])
    assert set(model.words) == set(all_words("01", 7))
    assert result.fidelity_longer is None


def test_a_length_limit_that_the_model_does_not_declare_ends_in_a_note():
    def model(words):
        if max(map(len, words)) > 24:
            raise IndexError("too long")
        return parity(words)

    result = extract(model, "01", words=WORDS["01"], method=Direct(checks=[GivenWords()]))
    assert (result.automaton.num_states, result.fidelity_longer) == (2, None)
    assert any("IndexError: too long" in note for note in result.notes)


@pytest.mark.parametrize(("model", "noted"), [(matching("1*"), True), (parity, False)])
def test_test_words_of_nearly_one_label_get_a_note(model, noted):
    notes = extract(model, "01", max_queries=8000).notes
    assert any("say almost nothing" in note and "test_words" in note for note in notes) == noted


def dyck(words):
    def balanced(word):
        text = "".join(word)
        while "ab" in text:
            text = text.replace("ab", "")
        return not text

    return list(map(balanced, words))


def as_many(words):
    return [word == ("a",) * (len(word) // 2) + ("b",) * (len(word) // 2) for word in words]


def endless_notes(result):
    return [note for note in result.notes if "may not be finite-state" in note]


@pytest.mark.parametrize("model", [dyck, as_many])
def test_a_language_that_counts_is_reported_with_the_length_up_to_which_the_automaton_holds(model):
    result = extract(model, "ab", max_queries=200_000, time_limit=None)
    (note,) = endless_notes(result)
    length = int(re.search(r"holds up to length (\d+)", note)[1])
    nested = [("a",) * n + ("b",) * n for n in range(length)]
    first_failure = next(word for word in nested if not result.automaton.accepts(word))
    assert len(first_failure) == length + 1 > 20


@pytest.mark.parametrize("pattern", ["a{0,30}b*", "|".join(f"a{{{n}}}b{{{n}}}" for n in range(25))])
def test_a_regular_language_that_counts_far_is_learned_and_not_reported(pattern):
    result = extract(matching(pattern), "ab", max_queries=400_000, time_limit=None)
    words = [("a",) * n + ("b",) * n for n in range(50)]
    assert evaluate(result.automaton, matching(pattern), words).rate == 1
    assert not endless_notes(result)


@pytest.mark.parametrize("method", ["auto", "direct"])
@pytest.mark.parametrize(
    ("model", "endless"), [(dyck, True), (as_many, True), (matching("(b*a){0,11}b*"), False)]
)
def test_that_is_told_when_the_queries_run_out_first_too(method, model, endless):
    words = all_words("ab", 6)
    result = extract(model, "ab", words=words, method=method, max_queries=5000, time_limit=None)
    assert result.stop_reason == "queries"
    assert bool(endless_notes(result)) == endless


def test_the_readable_automaton_is_the_choice_under_a_cap_of_30():
    result = extract(more_ones, "01", max_queries=30_000, time_limit=None)
    assert result.readable in result.frontier
    assert 5 < result.readable.automaton.num_states <= 30
