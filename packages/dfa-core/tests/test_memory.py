import copy
import json
from itertools import product

import numpy as np
import pytest

from dfa_core import (
    AutomatonError,
    CounterAutomaton,
    PushdownAutomaton,
    draw,
    from_json,
    load,
    save,
    to_json,
    to_svg,
)

WORDS = ["".join(word) for n in range(7) for word in product("abc", repeat=n)] + ["abc" * 400]
LABELS = [None, "x", 2, (1, "y")]


def random_machine(kind, seed):
    rng = np.random.default_rng(seed)
    views = 9 if kind is CounterAutomaton else 3
    table = rng.integers(3, size=(3, views, 3))
    labels = [[LABELS[i] for i in row] for row in rng.integers(4, size=(3, views))]
    if kind is CounterAutomaton:
        return kind("abc", table, rng.integers(-2, 3, (3, views, 3, 2)), labels, start=1)
    return kind("abc", table, rng.integers(-1, 3, (3, views, 3)), labels, ["X", "YY"], start=1)


def plain_run(machine, word):
    """One word, straight from the definitions: its path, its memory, its depth and its label."""
    counts = isinstance(machine, CounterAutomaton)
    path, memory, depth = [machine.start], [0, 0] if counts else [], 0

    def view():
        if counts:
            return 3 * (np.sign(memory[0]) + 1) + np.sign(memory[1]) + 1
        return machine.stack_alphabet.index(memory[-1]) + 1 if memory else 0

    for symbol in word:
        cell = path[-1], view(), machine.alphabet.index(symbol)
        path.append(machine.transitions[cell])
        operation = machine.operations[cell]
        if counts:
            memory = (memory + operation).tolist()
        elif operation:
            memory = memory[:-1] if operation < 0 else [*memory, ["X", "YY"][operation - 1]]
        depth = max(depth, *map(abs, memory)) if counts else max(depth, len(memory))
    return path, memory, depth, machine.labels[path[-1]][view()]


KINDS = pytest.mark.parametrize("kind", [CounterAutomaton, PushdownAutomaton])


@KINDS
@pytest.mark.parametrize("seed", range(3))
def test_many_words_run_as_each_does_alone(kind, seed):
    machine = random_machine(kind, seed)
    paths, memories, depths, labels = zip(*(plain_run(machine, w) for w in WORDS), strict=True)
    assert machine.outputs(WORDS) == list(labels)
    assert machine.final_states(WORDS).tolist() == [path[-1] for path in paths]
    assert machine.depths(WORDS).tolist() == list(depths)
    assert machine.path(WORDS[500]) == paths[500]
    if kind is CounterAutomaton:
        assert machine.final_counters(WORDS).tolist() == list(memories)
    else:
        assert machine.final_stacks(WORDS) == list(map(tuple, memories))
    assert machine.outputs([]) == []


@KINDS
def test_files_and_copies_are_equal(kind, tmp_path):
    machine = random_machine(kind, 0)
    save(machine, tmp_path / "m.json")
    assert load(tmp_path / "m.json") == machine == copy.deepcopy(machine) != random_machine(kind, 1)
    assert hash(from_json(json.loads(json.dumps(to_json(machine))))) == hash(machine)
    with pytest.raises(AutomatonError, match="version is 2"):
        from_json(to_json(machine) | {"version": 2})


def test_stored_samples_open_as_they_were_written(request):
    samples = request.path.parent / "samples"
    assert load(samples / "counter.json") == BRACKETS
    assert load(samples / "pushdown.json").accepts_many(["([])", "([)]"]).tolist() == [True, False]


@KINDS
def test_what_needs_a_finite_automaton_is_refused(kind, tmp_path):
    machine = random_machine(kind, 0)
    for attempt in machine.minimize, machine.to_regex, lambda: machine.distinguishing_word(machine):
        with pytest.raises(AutomatonError, match="memory has no bound"):
            attempt()
    with pytest.raises(AutomatonError, match=r"as \.json"):
        save(machine, tmp_path / "m.dot")
    with pytest.raises(AutomatonError, match="not True and False"):
        machine.accepts("a")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": [[0, 0]]}, r"must be \[state, view, symbol\]"),
        ({"transitions": [[[0, 0]] * 2]}, r"needs \(1, 3, 2\)"),
        ({"transitions": [[[0, 1]]]}, "must be from 0 to 0"),
        ({"operations": [1, -1]}, "1 to 6 counters"),
        ({"operations": [[0.5], [1]]}, "must hold integers"),
        ({"labels": [True]}, "a label for each of the 3 views"),
        ({"labels": ["yes"]}, "a label for each of the 3 views"),
        ({"start": 1}, "states are 0 to 0"),
    ],
)
def test_tables_that_do_not_fit_are_refused(change, message):
    parts = {"transitions": [[[0, 0]]], "operations": [[1], [-1]], "labels": [[False, False, True]]}
    with pytest.raises(AutomatonError, match=message):
        CounterAutomaton("ab", **parts | change)


BRACKETS = CounterAutomaton(
    "()", [[[1, 1], [0, 1], [0, 0]], [[1, 1]] * 3], [[1], [-1]], [[False, True, False], [False] * 3]
)


def test_pictures_show_conditions_and_operations(tmp_path):
    picture = to_svg(BRACKETS, word="()")
    for text in "if c=0", ") if c&gt;0 / c\N{MINUS SIGN}1", "( else / c+1":
        assert text in picture
    assert to_svg(BRACKETS, hide_dead=True).count("c+1") == 1
    tags = PushdownAutomaton(["<b>", "</b>"], [[[0]]], [1, -1], [["ok", "open"]], ["<b>"])
    assert "&lt;b&gt; / push &lt;b&gt;" in to_svg(tags)
    assert "ok if empty" in to_svg(tags)
    draw(random_machine(CounterAutomaton, 0), tmp_path / "m.tex")
    assert "c1" in (tmp_path / "m.tex").read_text()
