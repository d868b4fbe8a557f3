from pathlib import Path

import pytest

from dfa_core import DFA, AutomatonError, load


def dot(body):
    return f"digraph g {{\n__start0 [shape=none];\n__start0 -> p;\n{body}\n}}\n"


def jflap(moves, kind="fa"):
    states = '<state id="7"><initial/><output>x</output></state>'
    states += '<state id="3"><final/><output>y</output></state>'
    edges = "".join(
        f"<transition><from>{p}</from><to>{q}</to><read>{read}</read>"
        f"<transout>{q}</transout></transition>\n"
        for p, read, q in moves
    )
    body = f"<type>{kind}</type><automaton>{states}{edges}</automaton>"
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<structure>{body}</structure>'


@pytest.fixture
def read(tmp_path):
    def read(extension, text, encoding="utf-8"):
        path = tmp_path / f"a.{extension}"
        path.write_bytes(text.encode(encoding))
        return load(path)

    return read


FINAL = "q [shape=doublecircle];"
ACCEPTORS = [
    ("dot", dot(FINAL + 'p -> q [label="é"]; q -> q [label=b]'), "éb*"),
    ("dot", "strict " + dot(FINAL + "p -> q [label=a]; p -> q [label=b]"), "a|b"),
    ("dot", dot(FINAL + 'p -> q [label="a, b"]; p -> p [label=a]'), "a*[ab]"),
    ("dot", dot(FINAL + 'p -> q [label="&epsilon;"]; p -> p [label=a] // }'), "a*"),
    ("dot", dot(FINAL + 'p -> q [label=","]; q -> q [label="/"]'), ",/*"),
    ("dot", dot(FINAL + "__start1 -> q; p -> q [label=a]"), "a?"),
    (
        "dot",
        "digraph { fake [style=invisible]; p [root=true]; fake -> p;"
        'q [peripheries=2]; p -> q [label="}"] }',
        r"\}",
    ),
    (
        "GV",
        "digraph { node [shape=doublecircle]; q; node [shape=circle];"
        '"" [shape=point]; "" -> p; p -> q [label=0] }',
        "0",
    ),
    ("dot", dot('charset=latin1; p -> "%q" [label="ñ"]; "%q" [shape=doublecircle]'), "ñ"),
    ("jff", jflap([(7, "a,b", 3), (3, "", 7)]), "[ab]+"),
    ("jff", jflap([(7, "ab", 3), (3, "[0-2]", 3), (7, "&lt;", 3)]), "(ab|<)[012]*"),
    ("att", "5\t2\ta\ta\n2\t2\tb\tb\t0.5\n2\t1.5\n", "ab*"),
    ("att", "0 1 a\n0 1 <eps>\n1 0 0 0.25\n1\n0 Infinity\n", "a?(0a?)*"),
    ("att", "0\t1\t \t \n1\t1\t@_SPACE_@\t@_SPACE_@\n1\n", " +"),
]


@pytest.mark.parametrize(("extension", "text", "pattern"), ACCEPTORS, ids=[a[2] for a in ACCEPTORS])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_acceptors_load_however_they_were_saved(read, extension, text, pattern, encoding):
    saved = text if encoding == "utf-8" else "\r\n" + text.replace("\n", "\r\n\r\n")
    assert read(extension, saved, encoding).minimize() == DFA.from_regex(pattern)


def test_a_partial_automaton_keeps_its_states_and_gains_a_dead_one(read):
    assert read("att", "0 1 a\n1\n") == DFA("a", [[1], [2], [2]], [1])


def test_commas_stay_in_a_symbol_inside_brackets_or_a_complete_table(read):
    assert read("dot", dot(FINAL + 'p -> q [label="f(1,2),g"]')).alphabet == ("f(1,2)", "g")
    assert read("dot", dot('p -> p [label="a,b"]; p -> p [label=c]')).alphabet == ("a,b", "c")


@pytest.mark.parametrize(
    ("extension", "text", "outputs"),
    [
        ("dot", dot('p -> q [label="a/1"]; q -> q [label="a / 2"]'), [None, 1, 2]),
        ("dot", dot("p -> q [label=<a | b<br />x>]"), [None, "x", None]),
        ("dot", dot('p [label="{ p | 007 }", shape=record]; p -> p [label=a]'), ["007"] * 3),
        ("dot", dot('p [label="0 / x"]; q [label="1 / y"]; p -> q [label=a]'), ["x", "y", None]),
        ("jff", jflap([(7, "a", 3), (3, "a", 7)], "moore"), ["x", "y", "x"]),
        ("jff", jflap([(7, "a", 3), (3, "a", 7)], "mealy"), [None, 3, 7]),
    ],
    ids=range(6),
)
def test_machines_with_outputs_load_as_moore_machines(read, extension, text, outputs):
    assert read(extension, text).outputs(["", "a", "aa"]) == outputs


BROKEN = [
    ("dot", "digraph { p -> q [label=a] }", "no start state"),
    ("dot", dot("p -> -> q"), "line 4"),
    ("dot", dot('p -> q [label="a]'), "not valid DOT"),
    ("dot", dot("p -> q [label=a]")[:-3], "not valid DOT"),
    ("dot", dot("p -> p [label=a]") * 2, "Line 6 comes after"),
    ("dot", dot("{" * 20_000 + "}" * 20_000), "not valid DOT: memory"),
    ("dot", "graph { p -- q }", "undirected"),
    ("dot", dot("p -> q"), "no label"),
    ("dot", dot('p -> p [label="a/0"]; p -> q [label="a/1"]'), "two successors"),
    ("dot", dot('p -> p [label="a/0"]; p -> p [label="a/1"]'), "two outputs"),
    ("dot", dot('p -> p [label="a/0"]; p -> p [label=b]'), "Mealy"),
    ("dot", dot('p [label="p|1", shape=record]; p -> q [label=a]'), "'q' has none"),
    ("dot", dot('dfa_core="dfa 2"; p -> p [label=a]'), "upgrade"),
    ("jff", '<!DOCTYPE s [<!ENTITY e "a">]><structure>&e;</structure>', "entities"),
    ("jff", jflap([], "pda"), "'pda'"),
    ("jff", jflap([(7, "a", 9)]), "Transition 1 names no known state: '9'"),
    ("jff", jflap([]).replace("<initial/>", ""), "no start state"),
    ("jff", jflap([])[:-5], "line 2"),
    ("att", "0 1 a b\n1", "Line 1.*transducer"),
    ("att", "0 1 1 2\n1", "Line 1.*transducer"),
    ("att", "0 1 a\n--\n0 1 b", "Line 2"),
    ("att", " \n", "empty"),
    ("json", '{\n"format": }', "Line 2"),
    ("json", "[" * 100_000, "nested too deeply"),
    ("json", '{"start": 0, "start": 1}', "two values"),
    ("json", "PK\x03\x04", "zip"),
]


@pytest.mark.parametrize(("extension", "text", "message"), BROKEN, ids=[b[2] for b in BROKEN])
def test_a_broken_file_is_refused_quietly_with_its_cause(read, capfd, extension, text, message):
    with pytest.raises(AutomatonError, match=f"a.{extension}: .*{message}"):
        read(extension, text)
    assert capfd.readouterr() == ("", "")
    assert read("dot", dot("p -> p [label=a]")).num_states == 1


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.att").open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    with pytest.raises(AutomatonError, match="limit of 268,435,456 bytes"):
        load(tmp_path / "a.att")


def test_a_mealy_output_may_hold_a_slash(read):
    machine = read("dot", dot('p -> p [label="hello/Alert / Closed"]; p -> p [label="bye/Empty"]'))
    assert machine.outputs([["hello"], ["bye"]]) == ["Alert / Closed", "Empty"]


def test_a_labelled_start_arrow_lines_of_symbols_and_reversed_edges(read):
    text = r"""digraph { __start0 -> p [label="start"]; q [shape=doublecircle]
        p -> p [label="a\nb"]; q -> p [label=c, dir=back] }"""
    assert read("dot", text).minimize() == DFA.from_regex("[ab]*c")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (r'p -> p [label="a\n0.25"]', "several lines"),
        ('p -> p [label="a && b"]', "formula"),
        ("p -> q [label=a, dir=none]", "dir="),
        (r'p [label="0 #90\nfin: 1:40 ,\npath: 1:50 ,"]; p -> p [label=a]', "FlexFringe"),
    ],
)
def test_a_convention_that_is_not_understood_is_refused(read, body, message):
    with pytest.raises(AutomatonError, match=message):
        read("dot", dot(body))


@pytest.mark.parametrize("symbol", ["@_IDENTITY_SYMBOL_@", "@_UNKNOWN_SYMBOL_@", "@P.CASE.NOM@"])
def test_att_wildcards_and_flags_are_refused(read, symbol):
    with pytest.raises(AutomatonError, match="wildcard or a flag"):
        read("att", f"0\t1\t{symbol}\t{symbol}\n1\n")


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="open files cannot be listed")
@pytest.mark.parametrize("text", ["digraph g [", "digraph g { a; -> }", "// nothing"])
def test_a_refused_dot_file_leaves_nothing_open(read, text):
    before = len(list(Path("/dev/fd").iterdir()))
    for _ in range(5):
        with pytest.raises(AutomatonError):
            read("dot", text)
    assert len(list(Path("/dev/fd").iterdir())) <= before
    assert read("dot", dot("p -> q [label=a]")).alphabet == ("a",)
