from itertools import combinations

import pytest

from dfa_core import DFA, MooreMachine
from learning_models import TOMITA_4, all_words, matching, no_three_zeros, random_dfa
from lstar_extract import ExtractionError, compare, extract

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
