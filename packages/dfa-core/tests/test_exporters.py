"""Other libraries write each kind of machine that they have, and it is read rightly or refused."""

import random

import pygraphviz
import pytest
from aalpy import utils
from aalpy.automata import NDMooreMachine
from aalpy.utils import AutomatonGenerators, BenchmarkVpaModels
from automata.fa.dfa import DFA as PeerDFA
from automata.fa.gnfa import GNFA
from automata.fa.nfa import NFA as PeerNFA
from automata.pda.dpda import DPDA

from automaton_cases import all_words
from dfa_core import DFA, AutomatonError, load

WORDS = all_words("ab", 6)


@pytest.fixture
def through_aalpy(tmp_path):
    def through(build, seed):
        random.seed(seed)
        theirs = build()
        utils.save_automaton_to_file(theirs, tmp_path / "a")
        return theirs, load(tmp_path / "a.dot")

    state = random.getstate()
    yield through
    random.setstate(state)


@pytest.mark.parametrize("kind", ["dfa", "moore", "mealy"])
@pytest.mark.parametrize("seed", range(3))
def test_aalpys_deterministic_machines_answer_alike(through_aalpy, kind, seed):
    theirs, ours = through_aalpy(
        lambda: utils.generate_random_deterministic_automata(kind, 5, 3, 2 + (kind != "dfa")), seed
    )
    words = all_words(theirs.get_input_alphabet(), 4)[1:]
    answers = [theirs.execute_sequence(theirs.initial_state, word)[-1] for word in words]
    assert ours.outputs(words) == answers


CHOOSING = {"p": ("x", {"a": ["p", "q"]}), "q": ("y", {"a": ["p"]})}
OTHER_MACHINES = {
    "probability": lambda: utils.generate_random_mdp(4, 2, 3),
    "probability|nondeterministic": lambda: utils.generate_random_smm(4, 2, 2),
    "Markov chain": lambda: AutomatonGenerators.generate_random_markov_chain(5),
    "nondeterministic": lambda: utils.generate_random_ONFSM(4, 2, 2, 1.0),
    "two successors": lambda: NDMooreMachine.from_state_setup(CHOOSING),
    "pushdown": lambda: AutomatonGenerators.generate_random_sevpa(3, 1, 1, 1, 0.5, 0.5),
    "push": BenchmarkVpaModels.vpa_L1,
}


@pytest.mark.parametrize("seems", OTHER_MACHINES)
@pytest.mark.parametrize("seed", range(3))
def test_aalpys_other_machines_are_refused(through_aalpy, seems, seed):
    with pytest.raises(AutomatonError, match=rf"Line \d+: .*({seems})"):
        through_aalpy(OTHER_MACHINES[seems], seed)


@pytest.fixture
def through_automata_lib(tmp_path, monkeypatch):
    """It wants coloraide too, but uses that only to colour a word's path."""
    for module in "base.utils", "fa.fa", "pda.pda":
        monkeypatch.setattr(f"automata.{module}._missing_visual_imports", None)
        monkeypatch.setattr(f"automata.{module}.pgv", pygraphviz, raising=False)

    def through(theirs):
        theirs.show_diagram(path=tmp_path / "a.dot")
        return load(tmp_path / "a.dot")

    return through


@pytest.mark.parametrize("pattern", ["a*b|ba", "(a|b)*a(a|b)", "((a|b)(a|b))*"])
def test_automata_libs_acceptors_keep_their_language(through_automata_lib, pattern):
    nfa = PeerNFA.from_regex(pattern)
    expected = [nfa.accepts_input("".join(word)) for word in WORDS]
    for theirs in nfa, PeerDFA.from_nfa(nfa), PeerDFA.from_nfa(nfa, retain_names=True):
        assert through_automata_lib(theirs).outputs(WORDS) == expected


def test_automata_libs_regex_edges_and_stacks_are_refused(through_automata_lib):
    with pytest.raises(AutomatonError, match="regex"):
        through_automata_lib(GNFA.from_dfa(PeerDFA.from_nfa(PeerNFA.from_regex("(a|b)a"))))
    pushdown = DPDA(
        states={"p", "q"},
        input_symbols={"a", "b"},
        stack_symbols={"0", "1"},
        transitions={"p": {"a": {"0": ("p", ("1", "0"))}, "b": {"1": ("q", "")}}},
        initial_state="p",
        initial_stack_symbol="0",
        final_states={"q"},
    )
    with pytest.raises(AutomatonError, match="pushdown"):
        through_automata_lib(pushdown)


@pytest.mark.parametrize("acceptor", [False, True])
@pytest.mark.parametrize("weight", [None, 0.5])
def test_pyninis_acceptors_are_read_and_the_rest_is_refused(tmp_path, acceptor, weight):
    pynini, path = pytest.importorskip("pynini"), tmp_path / "a.att"
    table = pynini.SymbolTable()
    for symbol in "<eps>", "a", "b":
        table.add_symbol(symbol)
    ab, b = (pynini.accep(word, weight, token_type=table) for word in ("a b", "b"))
    for fst in (ab | b).closure(), (ab | b).closure().optimize():
        path.write_text(fst.print(table, table, acceptor=acceptor))
        assert load(path).minimize() == DFA.from_regex("(ab|b)*")
    for text, seems in (
        (pynini.cross(ab, b).print(table, table), "transducer"),
        (pynini.accep("ab").closure().print(acceptor=acceptor), "symbol table"),
        ((ab | b).closure().print(acceptor=acceptor), "symbol table"),
    ):
        path.write_text(text)
        with pytest.raises(AutomatonError, match=seems):
            load(path)
    ab.draw(str(tmp_path / "a.dot"), table, table, acceptor=acceptor)
    with pytest.raises(AutomatonError, match="OpenFst"):
        load(tmp_path / "a.dot")
