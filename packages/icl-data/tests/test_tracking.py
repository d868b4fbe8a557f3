"""State tracking against Python's own arithmetic, permutations and regexes."""

import re

import numpy as np
import pytest

import dfa_core
import icl_data
from dfa_core import MooreMachine
from icl_data import DataError, tracking_machine, tracking_words


def outputs(data):
    """Each scored prefix, with its target."""
    for word, targets in zip(data.words, data.targets, strict=True):
        yield from ((word[:n], data.classes[c]) for n, c in enumerate(targets) if c >= 0)


@pytest.mark.parametrize(("name", "order"), [("S3", 6), ("s4", 24), ("A5", 60), ("S5", 120)])
def test_a_word_problem_composes_permutations(name, order):
    data = tracking_words(name, 30, 12)
    assert data.machine.num_states == len(data.machine.alphabet) == len(data.classes) == order
    for prefix, product in outputs(data):
        images = "12345"[: int(name[1])]
        for element in prefix:
            images = "".join(element[int(image) - 1] for image in images)
        assert product == images


def test_sums_parity_and_arithmetic_are_pythons():
    for prefix, value in outputs(tracking_words("Z7", 10, 20)):
        assert int(value) == sum(map(int, prefix)) % 7
    for prefix, even in outputs(tracking_words("parity", 10, 20)):
        assert even == (prefix.count("1") % 2 == 0)
    found = list(outputs(tracking_words("arithmetic-5", 50, 21)))
    assert len(found) == 50 * 11
    assert all(int(value) == eval("".join(prefix)) % 5 for prefix, value in found)


def test_words_of_a_regex_do_not_all_die_at_once():
    data = tracking_words("(ab|c)*", 200, 60, shortest=40)
    found = list(outputs(data))
    assert all(member == bool(re.fullmatch("(ab|c)*", "".join(w))) for w, member in found)
    assert {len(word) for word, _ in found} == set(range(40, 61))
    assert 0.25 < np.mean([member for _, member in found]) < 0.5
    assert 0.35 < np.mean([bool(re.fullmatch("(ab|c)*a?", "".join(w))) for w in data.words]) < 0.65


def test_a_moore_machine_comes_from_a_file_and_its_words_go_into_one(tmp_path):
    machine = MooreMachine("ab", [[1, 0], [2, 0], [0, 1]], [frozenset("xy"), (1, None), None])
    dfa_core.save(machine, tmp_path / "machine.json")
    data = tracking_words(tmp_path / "machine.json", 5, 9, shortest=2)
    assert data.machine.distinguishing_word(machine) is None
    icl_data.save(data, tmp_path / "words.npz")
    again = icl_data.load(tmp_path / "words.npz")
    assert (again.machine, list(outputs(again))) == (data.machine, list(outputs(data)))
    assert again.subset([3])[0]["targets"].tolist() == data.targets[3].tolist()


@pytest.mark.parametrize(
    ("source", "message"),
    [("S9", "from 2 to 6"), ("arithmetics", "arithmetic-N"), ("(a", r"\("), (3, "not 3")],
)
def test_a_bad_source_is_refused(source, message):
    with pytest.raises(DataError, match=message):
        tracking_machine(source)
