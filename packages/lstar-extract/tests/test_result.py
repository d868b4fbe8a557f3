from collections import Counter

import numpy as np
import pytest

from dfa_core import DFA, MooreMachine
from learning_models import (
    TOMITA_4,
    Recorded,
    all_words,
    flipped,
    matching,
    more_ones,
    no_three_zeros,
    random_words,
)
from lstar_extract import PAC, Direct, ExtractionError, evaluate, extract


@pytest.fixture(scope="module")
def result():
    return extract(more_ones, "01", method="direct", max_states=12, time_limit=None)


@pytest.mark.parametrize(
    ("right", "count", "low", "high"),
    # Newcombe (1998), Statistics in Medicine 17, Table II, the score method.
    [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0.0, 0.1611)],
)
def test_the_interval_is_wilsons(right, count, low, high):
    words = ["a" * length for length in range(count)]
    fidelity = evaluate(DFA("a", [[0]], [0]), lambda ws: [len(w) < right for w in ws], words * 2)
    assert (fidelity.low, fidelity.high) == pytest.approx((low, high), abs=1e-4)
    assert (fidelity.rate, fidelity.count) == (right / count, count)
    assert fidelity.majority == (count - right) / count


def test_the_account_can_be_recomputed_from_the_test_words(result):
    words = list(result.test_labels)
    assert list(result.test_labels.values()) == more_ones(words)
    wrong = [word for word in words if result.automaton.accepts(word) != more_ones([word])[0]]
    assert wrong
    assert result.fidelity.rate == pytest.approx(1 - len(wrong) / len(words))
    assert [row.word for row in result.disagreements] == sorted(wrong, key=lambda w: (len(w), w))
    assert all(
        row.model == more_ones([row.word])[0] != row.expected for row in result.disagreements
    )
    for parts, key in [
        (result.fidelity_by_length, len),
        (result.fidelity_by_class, result.test_labels.get),
    ]:
        sizes, misses = Counter(map(key, words)), Counter(map(key, wrong))
        assert {k: (f.count, f.rate) for k, f in parts.items()} == {
            k: (size, (size - misses[k]) / size) for k, size in sizes.items()
        }


def test_the_frontier_rises_in_size_holds_the_choice_and_is_scored_on_the_test_words(result):
    sizes = [entry.automaton.num_states for entry in result.frontier]
    assert len(sizes) > 3
    assert sizes == sorted(set(sizes))
    assert result.automaton in [entry.automaton for entry in result.frontier]
    for entry in result.frontier:
        assert entry.automaton == entry.automaton.minimize()
        assert entry.fidelity == evaluate(entry.automaton, more_ones, result.test_labels)


def test_the_smaller_automaton_wins_where_the_larger_only_learned_the_noise():
    model, sizes = flipped(no_three_zeros, percent=1, salt="b"), []
    result = extract(
        model,
        "01",
        method="direct",
        max_queries=20_000,
        time_limit=None,
        progress=lambda progress: sizes.append(progress.states),
    )
    assert max(filter(None, sizes)) > 50
    assert result.automaton == TOMITA_4.minimize()


@pytest.mark.parametrize("convert", [bool, int, float, np.int8, np.bool_, np.float32])
@pytest.mark.parametrize("container", [list, np.array, iter])
def test_boolean_and_binary_labels_give_a_dfa(convert, container):
    def model(words):
        return container([convert(label) for label in no_three_zeros(words)])

    found = extract(model, "01", words=random_words(200), max_queries=1500).automaton
    assert found == TOMITA_4.minimize()


@pytest.mark.parametrize("accept", [2, "2"])
def test_accept_names_one_label_of_several(accept):
    def remainder(words):
        return [len(word) % 3 for word in words]

    assert extract(remainder, "a", accept=accept).automaton == DFA("a", [[1], [2], [0]], [2])
    assert evaluate(DFA.from_regex("aa(aaa)*"), remainder, ["a", "aa"], accept=accept).rate == 1


def test_the_shortest_errors_against_a_target_are_the_models_own():
    model = matching("(?!.*0000)(?!101$).*")
    comparison = extract(model, "01", target=TOMITA_4, max_states=2, method="direct").target
    words = all_words("01", 8)
    rows = zip(words, model(words), no_three_zeros(words), strict=True)
    errors = [(word, given, truth) for word, given, truth in rows if given != truth]
    assert [(e.word, e.model, e.expected) for e in comparison.model_errors] == errors[:20]
    assert comparison.exhaustive_length == 11
    assert comparison.model_accuracy.rate < 1


def test_errors_beyond_the_exhaustive_length_are_found_through_the_automaton():
    words = ["1" * length for length in range(40)] + random_words(100)
    result = extract(matching("1{0,24}"), "01", words=words, target="1*", max_queries=50_000)
    assert result.target.distinguishing_word == result.target.model_errors[0].word == ("1",) * 25


def test_a_model_that_is_right_has_no_errors_even_where_the_automaton_is_wrong():
    result = extract(no_three_zeros, "01", target=TOMITA_4, max_states=1, method=Direct())
    assert result.target.model_errors == ()
    assert result.target.model_accuracy.rate == 1 > result.target.automaton_accuracy.rate
    assert result.target.distinguishing_word is not None


def test_a_moore_machine_can_be_the_target():
    machine = MooreMachine("ab", [[1, 0], [0, 1]], ["even", "odd"])
    assert extract(machine.outputs, "ab", target=machine).target.distinguishing_word is None


def test_accept_applies_to_a_moore_machines_outputs_as_to_the_models():
    machine = MooreMachine("ab", [[1, 0], [2, 1], [0, 2]], ["x", "y", "z"], start=1)
    target = extract(machine.outputs, "ab", target=machine, accept="z", max_queries=2000).target
    assert (target.model_accuracy.rate, target.model_errors) == (1, ())
    assert target.distinguishing_word is None
    assert evaluate(machine, machine.outputs, all_words("ab", 3), accept="z").rate == 1


def test_a_check_that_had_no_words_to_draw_on_is_not_taken_at_its_word():
    words, method = all_words("ab", 4), Direct(checks=[PAC()])
    result = extract(matching(".*bb.*"), "ab", words=words, test_words=words, method=method)
    assert any("no training words" in note and "PAC" in note for note in result.notes)


def test_a_model_with_one_answer_is_called_so():
    result = extract(lambda words: ["no"] * len(words), "ab", max_queries=2000)
    assert result.fidelity.majority == 1
    assert "The model gave the label 'no' to every word that was asked." in result.notes


def test_a_function_as_the_target_gives_what_its_automaton_does():
    def compare(target):
        model = matching("(?!.*0000)(?!101$).*")
        return extract(model, "01", target=target, time_limit=None).target

    function, automaton = compare(no_three_zeros), compare(TOMITA_4)
    assert function.target is None
    assert vars(function) == vars(automaton) | {"target": None}


@pytest.mark.parametrize("target", [lambda word: True, lambda words: ["yes"] * len(words)])
def test_a_target_function_that_cannot_be_compared_is_refused_early(target):
    model = Recorded(no_three_zeros)
    with pytest.raises(ExtractionError, match="The target must be a function like the model"):
        extract(model, "01", target=target)
    assert len(model.words) < 1100


def test_accept_applies_to_a_target_function_as_to_the_model():
    result = extract(no_three_zeros, "01", accept=False, target=no_three_zeros, max_queries=3000)
    assert result.target.model_accuracy.rate == 1


def test_a_lookup_table_is_compared_with_a_target_on_the_words_that_it_has():
    words = all_words("01", 7)
    table = dict(zip(words, no_three_zeros(words), strict=True))
    result = extract(
        lambda batch: [table[word] for word in batch],
        "01",
        words=words,
        method="passive",
        target=TOMITA_4,
    )
    assert (result.target.model_accuracy.rate, result.target.exhaustive_length) == (1, 7)
    assert any("search for its errors" in note and "KeyError" in note for note in result.notes)


@pytest.mark.parametrize("target", [None, "(ab)*"])
def test_contradictions_are_the_asked_words_that_the_automaton_gets_wrong(target):
    def dyck(words):
        depths = [np.cumsum([0, *(1 if s == "a" else -1 for s in word)]) for word in words]
        return [depth.min() == depth[-1] == 0 for depth in depths]

    model = Recorded(dyck)
    result = extract(model, "ab", target=target, max_states=6, max_queries=4000, time_limit=None)
    asked = sorted(set(model.words), key=lambda word: (len(word), word))
    wrong = [w for w, y in zip(asked, dyck(asked), strict=True) if result.automaton.accepts(w) != y]
    found = result.contradictions
    assert (found.count, found.asked) == (len(wrong), len(asked))
    assert [row.word for row in found.shortest] == wrong[:20] != []
    assert all(row.model == dyck([row.word])[0] != row.expected for row in found.shortest)
    assert f"The shortest is {''.join(wrong[0])} " in result._repr_html_()
    assert f"wrong on {len(wrong)} asked word" in repr(result)
