import numpy as np
import pytest

from dfa_core import DFA
from learning_models import (
    TOMITA_4,
    all_words,
    flipped,
    matching,
    more_ones,
    no_three_zeros,
    random_dfa,
    random_words,
)
from lstar_extract import Direct, Passive, extract

QUICK = Passive(merged_states=16, patience=2)


@pytest.mark.parametrize("method", [QUICK, "auto", Direct(prune=True)])
def test_tomita_4_survives_flipped_labels(method):
    model, words = flipped(no_three_zeros, percent=1), random_words(1500)
    result = extract(
        model, "01", words=words, method=method, max_states=4, max_queries=8000, time_limit=None
    )
    assert result.automaton == TOMITA_4.minimize()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["passive", "auto"])
@pytest.mark.parametrize("salt", ["", "a", "b"])
def test_tomita_4_survives_flipped_labels_with_every_default(method, salt):
    model = flipped(no_three_zeros, percent=1, salt=salt)
    result = extract(model, "01", method=method, max_states=4, time_limit=None)
    assert result.automaton == TOMITA_4.minimize()


def test_parity_which_no_local_change_improves_survives_heavy_noise():
    even = DFA("01", [[1, 2], [0, 3], [3, 0], [2, 1]], [0])
    model = flipped(even.outputs, percent=8)
    result = extract(model, "01", words=all_words("01", 9), method=QUICK, time_limit=None)
    assert result.automaton == even.minimize()


@pytest.mark.parametrize("seed", range(3))
def test_clean_labels_give_the_exact_automaton(seed):
    truth = random_dfa(12, "01", seed)
    method = Passive(patience=0)
    result = extract(truth.outputs, "01", words=all_words("01", 10), method=method, time_limit=None)
    assert result.automaton == truth


def test_the_order_of_the_words_and_their_repeats_do_not_matter():
    words = random_words(300)
    shuffled = [words[index] for index in np.random.default_rng(1).permutation(len(words))]
    first, second = (
        extract(flipped(more_ones, 5), "01", words=given, method=QUICK, time_limit=None)
        for given in (words, shuffled + words[:50])
    )
    assert first.automaton.num_states > 2
    assert first.frontier == second.frontier


def test_only_the_given_words_are_asked_so_a_table_of_labels_will_do():
    table = {word: ("x", "y", "z")[len(word) % 3] for word in random_words(300) if word}
    result = extract(lambda words: [table[w] for w in words], "01", words=table, method=QUICK)
    assert result.automaton.labels == ("x", "y", "z")


@pytest.mark.parametrize("method", ["passive", "auto", "direct"])
@pytest.mark.parametrize("words", [[""], ["a"], ["a", "b"], ["", "ab", "ba", "bb", "aab"]])
def test_a_handful_of_words_is_enough_to_run(method, words):
    result = extract(matching("a.*"), "ab", words=words, method=method, max_queries=500)
    assert len(result.test_labels) == 1
    assert method == "passive" or result.automaton == DFA("ab", [[1, 2], [1, 1], [2, 2]], [1])


@pytest.mark.slow
def test_at_a_cap_auto_beats_the_hypotheses_of_the_learner(monkeypatch):
    """That needs room: on some automata a hypothesis is already as good as the search's result."""
    model = random_dfa(30, "01", seed=1).outputs
    fitted = extract(model, "01", max_states=10, time_limit=None)
    # Without its last stage, state merging, `direct` returns a hypothesis as the learner made it.
    monkeypatch.setattr(
        "lstar_extract._regular.learners.passive.PassiveLearner.merge", lambda *_: None
    )
    learned = extract(model, "01", max_states=10, time_limit=None, method="direct")
    assert max(entry.automaton.num_states for entry in fitted.frontier + learned.frontier) <= 10
    assert fitted.fidelity.rate > learned.fidelity.high


def with_rare_labels(common, rare):
    return lambda words: [rare.get(w, x) for w, x in zip(words, common(words), strict=True)]


def parity(words):
    return ["odd" if word.count("1") % 2 else "even" for word in words]


@pytest.mark.parametrize("seed", range(3))
def test_labels_of_a_single_word_stay_in_the_automaton(seed):
    words, test = all_words("01", 8)[::2], all_words("01", 8)[1::2]
    rare = {word: f"rare {i}" for i, word in enumerate(words[20::40])}
    model = with_rare_labels(parity, rare | {test[90]: "only tested"})
    result = extract(model, "01", words=words, test_words=test, method=QUICK, seed=seed)
    assert result.automaton.outputs(words) == model(words)
    assert "only tested" not in result.automaton.labels
    assert result.fidelity.rate > 0.99
    assert any("rare" in note for note in result.notes)


def test_one_accepted_word_is_kept_or_a_note_gives_the_states_that_it_needs():
    word, words = tuple("0110100110"), all_words("01", 10)
    options = {"words": words, "test_words": random_words(50), "method": QUICK}
    model = with_rare_labels(lambda words: [False] * len(words), {word: True})
    assert extract(model, "01", **options).automaton.accepts(word)
    capped = extract(model, "01", max_states=2, **options)
    assert capped.automaton.num_states <= 2
    assert any("lacks the rare labels True. Allow 12 states" in note for note in capped.notes)
