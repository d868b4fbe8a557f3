from itertools import combinations
from pathlib import Path

import pytest

from dfa_core import DFA, MooreMachine, ProbabilisticAutomaton
from learning_models import TOMITA_4, all_words, coin, matching, no_three_zeros, random_dfa
from lstar_extract import (
    ExtractionError,
    compare,
    evaluate,
    extract,
    extract_probabilistic,
    load_result,
    render_report,
)

WORDS = all_words("01", 9)


def walk(dfa, word):
    state = dfa.start
    for symbol in word:
        state = dfa.transitions[state][dfa.alphabet.index(symbol)]
    return state in dfa.accepting


def test_pairs_match_an_enumeration_whatever_the_order_of_symbols():
    automata = [random_dfa(5, "01" if seed % 2 else "10", seed) for seed in range(8)]
    found = compare(automata, WORDS + WORDS[:50]).pairs
    assert list(found) == list(combinations(range(8), 2))
    for (first, second), pair in found.items():
        one, other = automata[first], automata[second]
        differing = [word for word in WORDS if walk(one, word) != walk(other, word)]
        assert pair.agreement.count == len(WORDS)
        assert pair.agreement.rate == pytest.approx(1 - len(differing) / len(WORDS))
        if differing:
            assert pair.distinguishing_word in [w for w in differing if len(w) == len(differing[0])]
            assert pair.labels == tuple(walk(a, pair.distinguishing_word) for a in (one, other))
        else:
            assert pair.distinguishing_word is pair.labels is None


def test_results_are_compared_on_all_their_test_words():
    early, late = (
        extract(model, "01", max_queries=4000, time_limit=None, seed=seed)
        for seed, model in enumerate([matching("(?!.*00).*"), no_three_zeros])
    )
    found = compare({"early": early, "late": late, "entry": late.smallest(0), "true": TOMITA_4})
    assert found.pairs["early", "late"].distinguishing_word == ("0", "0")
    assert found.pairs["late", "true"].distinguishing_word is None
    assert found.pairs["entry", "true"].agreement.count == len(early.test_labels | late.test_labels)


def test_a_difference_that_no_drawn_word_shows_is_still_found():
    automata = [DFA.from_regex(f"0{{{n}}}", "01") for n in (30, 40)]
    pair = compare(automata).pairs[0, 1]
    assert (pair.agreement.rate, pair.distinguishing_word) == (1, ("0",) * 30)
    assert compare(automata) == compare(iter(automata))


def test_the_table_spells_each_difference():
    automata = {"a": TOMITA_4, "b": DFA.from_regex(".*", "01"), "c": ~TOMITA_4, "d": TOMITA_4}
    assert str(compare(automata, ["0", "000"])).splitlines()[:5] == [
        "Agreement on 2 given words:",
        "pair   states  agreement (95%)            shortest difference",
        "a / b  4 / 1   0.5000 (0.0945 to 0.9055)  '000': False / True",
        "a / c  4 / 4   0.0000 (0.0000 to 0.6576)  the empty word: True / False",
        "a / d  4 / 4   1.0000 (0.3424 to 1.0000)  none: they are equivalent",
    ]
    machines = [MooreMachine(["so good"], [[1], [1]], ["x", label]) for label in ("y", None)]
    assert "('so good',): 'y' / None" in str(compare(machines))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TOMITA_4, TOMITA_4), "one list or dict"),
        (([TOMITA_4],), "at least two"),
        (([TOMITA_4, "out"],), r"results\[1\].*load_result"),
        (([TOMITA_4, DFA.from_regex("012")],), "only one has '2'"),
        (([MooreMachine("01", [[0, 0]], ["yes"]), TOMITA_4],), "same accept"),
        (([TOMITA_4] * 2, []), "words is empty"),
        (([TOMITA_4] * 2, ["02"]), "symbol '2'"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(ExtractionError, match=message):
        compare(*arguments)


def test_fidelities_are_on_the_common_test_words_and_each_result_keeps_its_model():
    shared = {"words": WORDS, "max_states": 3, "max_queries": 3000, "time_limit": None}
    first = extract(no_three_zeros, "01", **shared)
    second = extract(no_three_zeros, "01", method="direct", seed=1, **shared)
    common = first.test_labels.keys() & second.test_labels.keys()
    found = compare({"first": first, "second": second, "true": TOMITA_4})
    assert found.test_labels.keys() == common
    assert found.unasked == set(
        common - {*first.held_out.dropped_labels, *second.held_out.dropped_labels}
    )
    for name, automaton in found.automata.items():
        assert found.fidelities[name] == evaluate(automaton, no_three_zeros, common)
    other = extract(matching("1*0.*"), "01", **shared)
    mixed = compare([first, other, TOMITA_4]).fidelities
    assert (mixed[0], mixed[1].rate, mixed[2].count) == (first.fidelity, 1, 0)
    assert str(found.fidelities["first"]) in str(found)
    page = render_report(compare({"<i>": first, "b": second}), page=True)
    assert "&lt;i&gt; / b" in page and "common test words" in page


def test_an_automaton_gains_nothing_from_the_test_words_that_it_memorised():
    result = extract(coin, "01", words=WORDS, method="passive", max_states=2)
    known = list(result.test_labels)[:150]
    by_heart = DFA.from_regex("|".join("".join(w) for w in known if result.test_labels[w]), "01")
    assert evaluate(by_heart, coin, result.test_labels).rate > 0.8
    guarded = compare([result, by_heart], asked=known).fidelities[1]
    assert guarded == evaluate(by_heart, coin, list(result.test_labels)[150:])
    assert guarded.basis == "unasked"
    assert compare([result, by_heart], asked=result.test_labels).fidelities[1].count == 0
    exact = extract(no_three_zeros, "01", words=WORDS, max_queries=3000)
    assert compare([exact, TOMITA_4], asked=WORDS).fidelities[1].rate == 1


def test_a_result_of_format_1_is_compared_on_its_asked_words_too_and_not_its_fresh_ones():
    old = load_result(Path(__file__).parent / "stored" / "v1")
    found = compare([old, TOMITA_4])
    assert (len(found.test_labels), len(found.unasked)) == (9 + 4, 9)
    assert not found.test_labels.keys() & set(old.held_out.fresh_words)


def test_probabilistic_results_are_evaluated_and_compared():
    one = ProbabilisticAutomaton("ab", [[1, 0], [1, 1]], [[0.5, 0.25, 0.25], [0.25, 0.25, 0.5]])
    other = ProbabilisticAutomaton(
        "ba", [[0, 0], [1, 0]], [[0.5, 0.25, 0.25], [0.25, 0.5, 0.25]], 1
    )
    # After an a, they are a total variation of 1/4 apart: on 3 of these 6 prefixes.
    words = ["ba", "ab"]
    assert evaluate(one, one.next_probabilities, words).tvd == 0
    assert evaluate(other, lambda w: one.next_probabilities(w)[:, [1, 0, 2]], words).tvd == 0.125
    result = extract_probabilistic(one.next_probabilities, "ab", max_queries=2000, time_limit=None)
    assert evaluate(result, one.next_probabilities, words).tvd < 1e-9
    found = compare([result, other, one], words)
    assert found.pairs[0, 1].agreement.tvd == pytest.approx(0.125)
    assert (found.pairs[0, 1].distinguishing_word, found.pairs[0, 2].labels) == (("a",), None)
    assert "a TVD of 0.2500" in render_report(compare([result, other]))
    with pytest.raises(ExtractionError, match="only one is probabilistic"):
        compare([result, DFA.from_regex("ab")])
