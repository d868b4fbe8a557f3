import copy
import subprocess
import sys

import numpy as np
import pytest

from automaton_cases import all_words, random_dfa, random_moore, walk
from dfa_core import DFA, NFA, AutomatonError, MooreMachine, TransitionSystem

PARITY = [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("aa", PARITY, [0]), "'a' twice"),
        (([0, 1], PARITY, [0]), "non-empty string"),
        ((["a", ""], PARITY, [0]), "non-empty string"),
        ((None, PARITY, [0]), "sequence of strings"),
        (("ab", [[0, 1], [1]], [0]), "differ in length"),
        (("ab", [[0, 1], [2, 0]], [0]), r"transitions\[1\]\[0\] is 2"),
        (("ab", [[0, -1], [1, 0]], [0]), r"transitions\[0\]\[1\] is -1"),
        (("ab", [[0, 0.5], [1, 0]], [0]), "integers"),
        (("abc", PARITY, [0]), "3 symbols"),
        (("ab", [], []), "at least one"),
        (("ab", PARITY, [2]), r"accepting\[0\] is 2"),
        (("ab", PARITY, [True]), "1 Booleans for 2 states"),
        (("ab", PARITY, [True, 0]), "mixes"),
        (("ab", PARITY, 0), "list of states"),
        (("ab", PARITY, [0], 2), "start is 2"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(arguments, message):
    with pytest.raises(AutomatonError, match=message):
        DFA(*arguments)


@pytest.mark.parametrize("labels", [["a"], [0.5, 1], {0: "a", 1: "b"}, [[1], [2]]])
def test_bad_labels_are_refused(labels):
    with pytest.raises(AutomatonError, match="label"):
        MooreMachine("ab", PARITY, labels)


def test_numpy_labels_become_plain_values():
    machine = MooreMachine("ab", PARITY, [np.int64(3), np.str_("x")])
    assert [type(label) for label in machine.outputs(["", "b"])] == [int, str]


def test_an_automaton_cannot_be_changed():
    table = np.array(PARITY)
    dfa = DFA("ab", table, [0])
    table[0, 0] = 1
    assert dfa.transitions.tolist() == PARITY
    for automaton in dfa, copy.deepcopy(dfa):
        with pytest.raises(ValueError, match="read-only"):
            automaton.transitions[0, 0] = 1
    with pytest.raises(AttributeError):
        dfa.start = 1


def test_equality_compares_tables_whatever_the_order_of_columns():
    dfa = DFA("ab", PARITY, [0])
    same = [DFA("ab", PARITY, [True, False]), DFA("ab", PARITY, {0}), dfa.with_alphabet("ba")]
    assert {dfa, *same, eval(repr(dfa))} == {dfa}
    others = [~dfa, DFA("ab", PARITY, [0], 1), DFA("ba", PARITY, [0]), "ab"]
    assert dfa not in [*others, MooreMachine("ab", PARITY, [True, False])]


@pytest.mark.parametrize("alphabet", ["ab", "é😀a", ("good", "bad", "a"), "\0a"])
@pytest.mark.parametrize("count", [0, 1, 24, 25, 5000])
def test_a_batch_runs_like_one_word_at_a_time(alphabet, count):
    machine, rng = random_moore(5, alphabet, most=30), np.random.default_rng(count)
    lengths = [300, *rng.integers(9, size=count)][:count]
    words = [tuple(alphabet[i] for i in rng.integers(len(alphabet), size=n)) for n in lengths]
    expected = [machine.labels[walk(machine, word)] for word in words]
    assert machine.outputs(words) == machine.outputs(map(list, words)) == expected
    if isinstance(alphabet, str):
        assert machine.outputs(["".join(word) for word in words]) == expected
        assert machine.outputs([w if len(w) % 2 else "".join(w) for w in words]) == expected


def test_accepts_agrees_with_accepts_many():
    dfa, words = random_dfa(4), all_words("ab", 5)
    assert dfa.accepts_many(words).tolist() == [dfa.accepts(word) for word in words]
    assert dfa.path("ab") == [dfa.start, walk(dfa, "a"), walk(dfa, "ab")]


@pytest.mark.parametrize("word", ["abc", "aé", ("ab", ""), ("ab",), ("a\0b", "", ""), (0, 1), 5])
def test_a_foreign_symbol_is_an_error_not_a_rejection(word):
    dfa = DFA("ab", PARITY, [0])
    with pytest.raises(AutomatonError, match="word"):
        dfa.accepts(word)
    with pytest.raises(AutomatonError, match="word"):
        dfa.accepts_many(["a", word])


def test_a_string_is_not_mistaken_for_a_batch_or_a_long_symbol():
    with pytest.raises(AutomatonError, match="list of words"):
        DFA("ab", PARITY, [0]).accepts_many("ab")
    with pytest.raises(AutomatonError, match="tuple of symbols"):
        DFA(["good", "bad"], PARITY, [0]).accepts("good")


def test_an_empty_alphabet_has_only_the_empty_word():
    dfa = DFA.from_words([""])
    assert (dfa.alphabet, dfa.count_words(0), dfa.count_words(2)) == ((), 1, 0)
    assert (dfa | ~dfa).star().reverse().to_regex() == "()"
    assert dfa.is_finite()
    assert list(dfa.words(0)) == [()]


def test_a_transition_system_walks_from_any_state():
    assert TransitionSystem("ab", PARITY).path("bab", 1) == [1, 0, 0, 1]


@pytest.mark.parametrize("edge", [(0, "c", 1), (0, "", 1), (0, "a", 2), (0, 1)])
def test_a_bad_nfa_edge_is_refused(edge):
    with pytest.raises(AutomatonError, match="edge"):
        NFA("ab", 2, [edge], [1])


def test_importing_loads_neither_graphviz_nor_random_generators():
    code = "import sys, dfa_core; print({'pygraphviz', 'numpy.random'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
