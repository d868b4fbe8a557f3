import errno
import io
import json
import os
from pathlib import Path

import pytest
from aalpy.utils import load_automaton_from_file

from automaton_cases import AWKWARD_SYMBOLS, all_words, random_dfa, random_moore
from dfa_core import (
    DFA,
    NFA,
    AutomatonError,
    MooreMachine,
    TransitionSystem,
    atomic_write,
    load,
    save,
)

SAMPLES = Path(__file__).parent / "samples"
STORED = {
    "dfa": DFA(["1", "0"], [[1, 0], [0, 1]], [0], 1),
    "moore": MooreMachine(["go", '"é"'], [[1, 2], [2, 3], [3, 0], [3, 3]], ["a|b", 7, None, True]),
    "system": TransitionSystem("ab", [[1, 0], [0, 0]]),
}
FORMATS = pytest.mark.parametrize("extension", [".json", ".dot"])


def trip(automaton, path):
    save(automaton, path)
    return load(path)


@FORMATS
@pytest.mark.parametrize("name", STORED)
def test_files_of_version_1_still_open(name, extension):
    assert repr(load(SAMPLES / f"{name}{extension}")) == repr(STORED[name])


@FORMATS
def test_awkward_symbols_and_outputs_survive(tmp_path, extension):
    labels = [*AWKWARD_SYMBOLS, "a|b", "", " x ", "None", None, "1", 2, -3, False, "\ud800"]
    table = [[(state + 1) % len(labels)] * len(AWKWARD_SYMBOLS) for state in range(len(labels))]
    for automaton in (
        MooreMachine(AWKWARD_SYMBOLS, table, labels, 3),
        DFA(AWKWARD_SYMBOLS, table, [2], 1),
        DFA(["a/b"], [[0]], []),
        DFA.from_words([""]),
        TransitionSystem(AWKWARD_SYMBOLS, table),
        *map(random_moore, range(5)),
    ):
        loaded = trip(automaton, tmp_path / f"a{extension}")
        assert (loaded, loaded.alphabet) == (automaton, automaton.alphabet)


@FORMATS
def test_an_nfa_is_stored_determinised(tmp_path, extension):
    nfa = NFA("ab", 2, [(0, "a", 0), (0, None, 1), (1, "b", 1)], [1])
    assert trip(nfa, tmp_path / f"a{extension}").minimize() == DFA.from_regex("a*b*")


@pytest.mark.parametrize("kind", ["dfa", "moore"])
@pytest.mark.parametrize("seed", range(4))
def test_aalpy_reads_our_dot_as_the_same_machine(tmp_path, kind, seed):
    alphabet = ["<unk>", "a,b", "é", " ", "->", "a/b"]
    machine = random_dfa(seed, alphabet)
    if kind == "moore":
        labels = [("x y", 4, "z")[state % 3] for state in range(machine.num_states)]
        machine = MooreMachine(alphabet, machine.transitions, labels, machine.start)
    save(machine, tmp_path / "a.dot")
    theirs = load_automaton_from_file(tmp_path / "a.dot", kind)
    words = all_words(alphabet, 3)[1:]
    answers = [theirs.execute_sequence(theirs.initial_state, word)[-1] for word in words]
    assert answers == machine.outputs(words)


def test_aalpy_keeps_even_awkward_symbols_apart(tmp_path):
    machine = MooreMachine(AWKWARD_SYMBOLS, [[0] * len(AWKWARD_SYMBOLS)], ['a|b->"'])
    save(machine, tmp_path / "a.dot")
    theirs = load_automaton_from_file(tmp_path / "a.dot", "moore")
    assert len(theirs.get_input_alphabet()) == len(AWKWARD_SYMBOLS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"format": "other"}, "lacks"),
        ({"type": ["dfa"]}, '"type"'),
        ({"transitions": [[0, 9], [0, 0]]}, r"transitions\[0\]\[1\] is 9"),
        ({"transitions": [[0, None], [0, 0]]}, "integers"),
        ({"transitions": [[0, 10**30], [0, 0]]}, "integers"),
        ({"alphabet": "01"}, "must be a list"),
        ({"start": "q0"}, "start"),
        ({"labels": ["x", "y"]}, "'labels' has no meaning"),
    ],
)
def test_damaged_json_is_refused_with_the_file_and_key(tmp_path, change, message):
    fields = json.loads((SAMPLES / "dfa.json").read_text())
    (tmp_path / "a.json").write_text(json.dumps(fields | change))
    with pytest.raises(AutomatonError, match=f"a.json: .*{message}"):
        load(tmp_path / "a.json")


def test_a_symbol_too_long_for_graphviz_is_refused_before_writing(tmp_path):
    with pytest.raises(AutomatonError, match=r"'xxx.*Save it as JSON"):
        save(DFA(["x" * 20_000], [[0]], []), tmp_path / "a.dot")
    assert not list(tmp_path.iterdir())


def test_bad_paths_are_refused(tmp_path):
    with pytest.raises(AutomatonError, match="No such file"):
        load(tmp_path / "absent.json")
    with pytest.raises(AutomatonError, match=r"read as \.json"):
        load(tmp_path / "a.pkl")
    with pytest.raises(AutomatonError, match=r"written as \.json"):
        save(STORED["dfa"], tmp_path / "a.jff")
    with pytest.raises(AutomatonError, match="No such file"):
        save(STORED["dfa"], tmp_path / "absent" / "a.json")
    with pytest.raises(AutomatonError, match="then a path"):
        save(tmp_path / "a.json", STORED["dfa"])


def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(STORED["dfa"], tmp_path / "a.json")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(AutomatonError, match=r"a\.json: No space"):
        save(STORED["moore"], tmp_path / "a.json")
    assert [load(path) for path in tmp_path.iterdir()] == [STORED["dfa"]]


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "a") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_writing_keeps_permissions_and_links(tmp_path):
    plain, path, link = tmp_path / "plain", tmp_path / "a", tmp_path / "link"
    plain.touch()
    with atomic_write(path) as file, io.TextIOWrapper(file) as text:
        text.write("old")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o640,
        True,
    )
