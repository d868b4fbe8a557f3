"""Tuples and sets as outputs, and a Moore machine written as a Mealy machine."""

import json
from itertools import product

import pytest
from aalpy.utils import load_automaton_from_file

from dfa_core import (
    AutomatonError,
    MooreMachine,
    label_from_json,
    label_text,
    label_to_json,
    load,
    save,
    to_svg,
)

LABELS = [frozenset("ab"), ("a", 1, None), frozenset({(1, 2), "1"}), (), frozenset()]
CYCLE = MooreMachine("x", [[1], [2], [3], [4], [0]], LABELS)


@pytest.mark.parametrize("name", ["machine.json", "machine.dot"])
def test_tuples_and_sets_survive_saving(tmp_path, name):
    save(CYCLE, tmp_path / name)
    assert load(tmp_path / name).outputs(["x" * n for n in range(5)]) == LABELS


def test_a_label_has_one_text_and_one_json_value():
    label = ("1", frozenset({10, 9, "a"}), None)
    assert label_text(label) == '("1", {9, 10, a}, None)'
    assert json.dumps(label_to_json(label)) == '["1", {"set": [9, 10, "a"]}, null]'
    assert label_from_json(["1", {"set": ["a", 10, 9]}, None]) == label
    with pytest.raises(AutomatonError, match=r"The value holds 0\.5"):
        label_from_json([0.5])


def test_a_set_is_drawn_in_order_and_holds_only_labels():
    assert "{a, b}" in to_svg(CYCLE)
    with pytest.raises(AutomatonError, match=r"labels\[0\] holds 0.5"):
        MooreMachine("x", [[0]], [(0.5,)])


def test_a_saved_mealy_machine_opens_whatever_its_symbols_look_like(tmp_path):
    machine = MooreMachine(["go:0.9", "a,b"], [[1, 2]] * 3, ["none", "0.5", "x/y, z"])
    save(machine, tmp_path / "mealy.dot", mealy=True)
    assert load(tmp_path / "mealy.dot").outputs([["go:0.9"], ["a,b"]]) == ["0.5", "x/y, z"]


def test_aalpy_reads_the_smaller_mealy_machine(tmp_path):
    last_symbol = MooreMachine("ab", [[1, 2]] * 3, ["none", "A", "B"])
    save(last_symbol, tmp_path / "mealy.dot", mealy=True)
    mealy = load_automaton_from_file(tmp_path / "mealy.dot", "mealy")
    assert len(mealy.states) == 1
    for word in product("ab", repeat=3):
        expected = last_symbol.outputs([word[:n] for n in (1, 2, 3)])
        assert mealy.execute_sequence(mealy.initial_state, word) == expected
