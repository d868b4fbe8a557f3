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
    def read(extension, text, encoding="utf-8", **options):
        path = tmp_path / f"a.{extension}"
        path.write_bytes(text.encode(encoding))
        return load(path, **options)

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
    ("att", "0\t1\ta\t0.0\n1\t2\t\t0.0\n2\t0.0\n", "a"),
    ("att", "0\t1\t\n1\t2\t\t\n2\t3\ta\ta\n3\t0\t\t\t1.5\n3\n", "a+"),
    ("att", "0\t1\ta\t\n1\t\t\t\n1\t\t1\t\tb\n", "ab*"),
    ("att", "0 1 0\n1 0 1 2\n1\n", "0(10)*"),
    (
        "dot",
        dot(FINAL + 'p -> q [label="a,b", color=red, weight=3]; q -> q [label=" c"]'),
        "[ab]c*",
    ),
    ("dot", dot("q [accepting=true]; p -> q [label=a]; q -> p [style=invis]"), "a"),
    ("dot", dot('q [label=<q<sub>1</sub>>, peripheries=2]; p -> q [label="0,1"]'), "[01]"),
    ("dot", dot(FINAL + 'p -> q [label="0,1"]; q -> p [label="0,1"]'), "[01]([01][01])*"),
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
        (
            "dot",
            dot('p [label="p/dark"]; q [label="q/lit"]; p -> q [label=a]'),
            ["dark", "lit", None],
        ),
        ("dot", 'digraph { start -> "p/0"; "p/0" -> "q/1" -> "p/0" [label=a] }', [0, 1, 0]),
        ("dot", dot('p -> q [label="b/x, a/y"]; q -> q [label="a/z"]'), [None, "y", "z"]),
        ("dot", dot('p -> q [label="a,b/x"]; q -> q [label="a/y\\nb/z"]'), [None, "x", "y"]),
        ("jff", jflap([(7, "a", 3), (3, "a", 7)], "moore"), ["x", "y", "x"]),
        ("jff", jflap([(7, "a", 3), (3, "a", 7)], "mealy"), [None, 3, 7]),
    ],
    ids=range(10),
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
    ("dot", dot("p -> q [label=a, dir=none]"), "Line 4.*dir="),
    ("dot", dot(r'p [label="0 #90\nfin: 1:40 ,\npath: 1:50 ,"]; p -> p [label=a]'), "FlexFringe"),
    ("dot", 'digraph FST { 0 [style=bold]; 0 -> 0 [label="a:a"] }', "OpenFst"),
    ("jff", jflap([(7, "a", 3)]).replace("</read>", "</read><pop>Z</pop>"), "Line 2.*<pop>"),
    ("jff", jflap([(7, "a", 3)]).replace("</read>", "</read><read>b</read>"), "<read>"),
    ("att", "0\t1\ta\ta\n1\t2\tb\t0.5\n2", "Line 2.*transducer"),
    ("att", "0\t1\t\tb\n1", "transducer"),
    ("att", "0 1 a nan\n1", "no number"),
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
    ("label", "seems"),
    [
        *((label, "weight") for label in ("go:0.9", "go:1", "a/0.5", "a (0.5)", "a, 0.5", "a 50%")),
        *((label, "weight") for label in (r"a\n0.25", "a [12]", "a #12", "a(0.5)", "a:1e-05")),
        *((label, "pushdown") for label in ("a, Z → AZ", "0;1,R", "a,Z,Z", "( / push(x)")),
        *((label, "transducer") for label in ("a:b", "a/x")),
        *((label, "regex or a formula") for label in ("a && b", "a|b", "a*", "[a-z]", "x<3", "!b")),
        *((label, "set of symbols") for label in ("a-z", "0..9", "a b", "a+b", "else", "Σ")),
        ("eps", "empty move"),
        ("bb", "several symbols"),
    ],
)
def test_a_label_in_another_notation_is_refused_unless_the_kind_is_given(read, label, seems):
    text = dot(f'{FINAL}\np -> p [label=b]\np -> q [label="{label}"]')
    with pytest.raises(AutomatonError, match=f'Line 6: .*{seems}.*kind="dfa"'):
        read("dot", text)
    if not {",", "\\"} & set(label):
        assert read("dot", text, kind="dfa").accepts(["b", label])


@pytest.mark.parametrize(
    "label", ["<unk>", "[CLS]", "SYN+ACK(V,0)", "(0,1)", "New York", "?a", "=="]
)
def test_an_unusual_symbol_is_still_a_symbol(read, label):
    assert read("dot", dot(f'{FINAL} p -> q [label="{label}"]')).accepts([label])


STEP = "p -> q [label=a];"
OTHER_KINDS = [
    ("dot", dot(STEP + "q [style=filled, fillcolor=green]"), "no state accepts"),
    ("dot", dot(FINAL + 'p -> q [label="0.5"]; p -> p [label="1"]'), "Markov chain"),
    ("dot", dot(FINAL + STEP + "q [xlabel=lit]"), "'xlabel'"),
    ("dot", dot(FINAL + "p -> q [label=a, prob=0.5]"), "'prob'"),
    ("dot", dot(FINAL + STEP + "p [peripheries=3]"), "peripheries=3"),
    ("dot", dot(FINAL + STEP + 'p [label="p/dark"]; q [label="q/lit"]'), "more than a state's"),
    ("dot", dot(FINAL + STEP + r'q [label="q\nlit"]'), "more than a state's"),
    ("dot", dot(FINAL + STEP + 'q [label="q: 0.3"]'), "more than a state's"),
    ("dot", dot(FINAL + STEP + "n [shape=plaintext, label=trap]; n -> q"), "plain start"),
    ("dot", dot(FINAL + 'p -> q [label="a,12"]; q -> q [label="b,7"]'), "count"),
    ("dot", dot(FINAL + 'p -> q [label="0,1,R"]; p -> p [label="1,0,R"]'), "Turing"),
    ("dot", dot(FINAL + "q -> r -> p [label=a]"), "reaches only 1 of 3"),
    ("att", "2\n0 1 a\n1 2 b\n", "reaches only 1 of 3"),
    ("att", "0 1 a\n1 2 b\n", "no state accepts"),
    ("att", "0 1 0.5\n1 0 0.25\n1\n", "Markov chain"),
    ("att", "0 1 a 1\n1 0 b 0\n1\n", "outputs, or else weights"),
    ("att", "0 1 97 97\n1 2 0 0\n2\n", "OpenFst's numbers"),
    ("att", "0 1 5 0.1\n1 2 -1 0.2\n2\n", "k2"),
    ("att", "0 1 a:x\n1 1 b:y\n1\n", "transducer"),
    ("att", "0 1 eps\n1 1 a\n1\n", "empty move"),
    ("jff", jflap([(7, "a+b", 3)]), "set of symbols"),
    ("jff", jflap([(7, "(ab)*", 3)]), "regex"),
]


@pytest.mark.parametrize(
    ("extension", "text", "seems"), OTHER_KINDS, ids=[k[2] for k in OTHER_KINDS]
)
def test_a_file_that_seems_to_be_no_dfa_is_read_only_on_request(read, extension, text, seems):
    with pytest.raises(AutomatonError, match=rf'Line \d+: .*{seems}.*kind="dfa"'):
        read(extension, text)
    assert isinstance(read(extension, text, kind="dfa"), DFA)


@pytest.mark.parametrize(
    ("body", "kind", "output"),
    [
        ('p -> p [label="a/0.5"]', "mealy", "0.5"),
        ('p -> p [label="a/x:0.9"]', "mealy", "x:0.9"),
        ('p -> p [label="a/x (0.9)"]', "mealy", "x (0.9)"),
        ('p -> p [label="a/b,R"]', "mealy", "b,R"),
        ('p -> q [label="a,Z/AZ"]', "mealy", "AZ"),
        ('p [label="p|x|7", shape=record]; p -> p [label=a]', "moore", "x|7"),
    ],
    ids=range(6),
)
def test_outputs_in_another_notation_are_read_only_on_request(read, body, kind, output):
    with pytest.raises(AutomatonError, match=f'Line 4: .*kind="{kind}"'):
        read("dot", dot(body))
    assert read("dot", dot(body), kind=kind).outputs(["a"]) == [output]


def test_the_kind_must_be_known_and_fit_the_file(read):
    with pytest.raises(AutomatonError, match="kind must be one of"):
        read("att", "0\n", kind="nfa")
    with pytest.raises(AutomatonError, match="holds a DFA, but kind is 'moore'"):
        read("att", "0\n", kind="moore")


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
    assert read("dot", dot(FINAL + "p -> q [label=a]")).alphabet == ("a",)
