import os
import re
import shutil
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from automaton_cases import AWKWARD_SYMBOLS, chain
from dfa_core import (
    DFA,
    NFA,
    AutomatonError,
    MooreMachine,
    TransitionSystem,
    can_draw,
    draw,
    save,
    to_svg,
)

SVG = "{http://www.w3.org/2000/svg}"
BLUE, RED = "#0b62c4", "#c62828"
DFA_AB = DFA.from_regex("[ab]c")


def texts(svg, kind, colour=None):
    groups = ElementTree.fromstring(svg).findall(f".//{SVG}g[@class='{kind}']/{SVG}text")
    return sorted(text.text for text in groups if colour in (None, text.get("fill")))


def dense(states, symbols):
    table = np.random.default_rng(0).integers(states, size=(states, symbols))
    return DFA(map(str, range(symbols)), table, [0])


def test_parallel_edges_are_merged_and_the_dead_state_can_be_hidden():
    assert texts(to_svg(DFA_AB), "node") == ["0", "1", "2", "3"]
    hidden = to_svg(DFA_AB, hide_dead=True)
    assert (texts(hidden, "node"), texts(hidden, "edge")) == (["0", "1", "3"], ["a, b", "c"])


def test_hiding_keeps_the_start_and_every_state_with_an_output_ahead():
    assert texts(to_svg(DFA_AB - DFA_AB, hide_dead=True), "node") == ["0"]
    machine = MooreMachine("a", [[1], [2], [3], [3]], [None, None, 0, None])
    assert texts(to_svg(machine, hide_dead=True), "edge") == ["a", "a"]


def test_a_word_and_marked_transitions_get_their_own_edges():
    svg = to_svg(DFA_AB, word="bc", marked=[(0, "a")])
    assert (texts(svg, "edge", BLUE), texts(svg, "edge", RED)) == (["b", "c"], ["a"])


def test_nfas_and_transition_systems_are_drawn():
    nfa = NFA("ab", 4, [(0, None, 1), (1, "a", 2), (1, "b", 2), (0, "b", 3)], [2])
    svg = to_svg(nfa, word="a", hide_dead=True)
    assert (texts(svg, "edge"), texts(svg, "edge", BLUE)) == (["a", "b", "ε"], ["a", "ε"])
    assert texts(to_svg(TransitionSystem("ab", [[0, 0]])), "edge") == ["a, b"]


def test_users_text_stays_text():
    symbols = [*AWKWARD_SYMBOLS, "<script>alert(1)</script>", '<g id="x"', "<!--", "&#0;", "\uffff"]
    size = len(symbols)
    table = [list(range(size)), *([state] * size for state in range(1, size))]
    svg = to_svg(MooreMachine(symbols, table, ["<b>|&lt;", *[None] * (size - 1)]), hide_dead=False)
    shown = set(texts(svg, "edge"))
    assert all(symbol in shown or repr(symbol) in shown for symbol in symbols)
    assert "<b>|&lt;" in texts(svg, "node")
    tags = {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(svg).iter()}
    assert tags <= {"svg", "g", "path", "polygon", "ellipse", "text"}


def test_the_svg_can_be_inlined_many_times():
    svg = to_svg(DFA_AB)
    assert svg.startswith("<svg")
    assert not ElementTree.fromstring(svg).findall(".//*[@id]")
    assert svg == to_svg(DFA_AB) == DFA_AB._repr_svg_()


@pytest.mark.parametrize(
    ("name", "magic"), [("a.svg", b"<svg"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")]
)
@pytest.mark.parametrize("write", [draw, save])
def test_pictures_need_no_program_on_the_path(tmp_path, monkeypatch, capfd, write, name, magic):
    monkeypatch.setenv("PATH", "")
    write(DFA_AB, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(magic)
    assert capfd.readouterr() == ("", "")


def test_labels_are_legible_on_a_system_without_fonts(tmp_path):
    (tmp_path / "fonts.conf").write_text("<fontconfig/>")
    code = "from dfa_core import *\nfor s in 'ab': draw(DFA(s, [[0]], []), s + '.png')"
    environment = os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    # With no font, both letters would be the same empty box.
    assert (tmp_path / "a.png").read_bytes() != (tmp_path / "b.png").read_bytes()


@pytest.mark.parametrize("size", [(30, 8), pytest.param((200, 16), marks=pytest.mark.slow)])
def test_a_dense_machine_is_drawn_whole(size):
    dfa = dense(*size)
    svg = to_svg(dfa)
    assert len(texts(svg, "node")) == dfa.num_states
    assert len(texts(svg, "edge")) == dfa.num_states + dfa.complexity().excess_edges


@pytest.mark.parametrize(
    ("dfa", "limit"), [(chain(499), "500 states"), (dense(200, 40), "5,000 merged")]
)
def test_too_large_a_picture_is_refused_beforehand(dfa, limit):
    assert not can_draw(dfa)
    assert dfa._repr_svg_() is None
    with pytest.raises(AutomatonError, match=limit):
        to_svg(dfa)


def test_hidden_states_do_not_count_towards_the_limit():
    assert can_draw(chain(499), hide_dead=True)


@pytest.mark.parametrize(
    "options",
    [
        {"word": "x"},
        {"marked": [(9, "a")]},
        {"marked": (0, "a")},
        {"captions": {9: "a"}},
        {"captions": {0: 1}},
        {"captions": ["a"]},
        {"fills": {0: 'red", URL="x'}},
        {"legend": ["a"]},
    ],
)
def test_options_that_do_not_fit_are_refused(options):
    with pytest.raises(AutomatonError, match=next(iter(options))):
        to_svg(DFA_AB, **options)


def test_captions_fills_and_the_legend_are_shown_as_text():
    svg = to_svg(DFA_AB, captions={1: '<b>\\N"\n&lt;'}, fills={1: "#ffcc00"}, legend="<i>\\G")
    root = ElementTree.fromstring(svg)
    (filled,) = root.findall(f".//{SVG}*[@fill='#ffcc00']/..")
    assert [text.text for text in filled.iter(f"{SVG}text")] == ["1", '<b>\\N"', "&lt;"]
    assert "<i>\\G" in texts(svg, "graph")


def least_boxes(svg):
    """Each text's box at 6 points a character and 9 a line, and each state's outline."""
    root = ElementTree.fromstring(svg)
    for text in root.findall(f".//{SVG}g[@class='edge']/{SVG}text"):
        x, y, half = float(text.get("x")), float(text.get("y")), 3 * len(text.text)
        yield x - half, y - 9, x + half, y
    for outline in root.findall(f".//{SVG}g[@class='node']/{SVG}path[1]"):
        points = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", outline.get("d")), float)
        yield *points.min(0), *points.max(0)


@pytest.mark.parametrize("size", [(5, 2), (12, 3), (30, 2), (12, 20), (30, 8)])
def test_no_label_touches_another_or_a_state(size):
    dfa = dense(*size)
    boxes = list(least_boxes(to_svg(dfa, captions=dict.fromkeys(range(size[0]), "some\ntext"))))
    assert len(boxes) >= 2 * size[0]
    for (left, top, right, bottom), other in combinations(boxes, 2):
        assert right <= other[0] or other[2] <= left or bottom <= other[1] or other[3] <= top


def test_tikz_has_every_state_and_arrow(tmp_path):
    draw(DFA_AB, tmp_path / "a.tex", hide_dead=True, word="a")
    source = (tmp_path / "a.tex").read_text()
    assert re.findall(r"\\node \(q(\d)\)", source) == ["0", "1", "3"]
    arrows = re.findall(r"\\path\[(\w+), draw=none\] \S+ node \{\{(.*)\}\};", source)
    assert sorted(arrows) == [("plain", "b"), ("plain", "c"), ("taken", "a")]
    assert source.count("circle[") == 4  # the accepting state has two


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler"
)
def test_tikz_compiles_and_prints_users_text(tmp_path):
    commands = ["\\input{absent}", "}$%#&", "[1pt]", "a--b", "<|>"]
    symbols = list(dict.fromkeys([*commands, *AWKWARD_SYMBOLS, "^^5c~_", "é€ε猫"]))
    size = len(symbols)
    machine = MooreMachine(symbols, [list(range(size)), *[[0] * size] * (size - 1)], symbols)
    draw(machine, tmp_path / "a.tex", captions={0: "“x”\n*"}, fills={0: "#ffcc00"}, legend="5%")
    (tmp_path / "page.tex").write_text(
        r"\documentclass{article}\usepackage{tikz}\begin{document}"
        r"\resizebox{\linewidth}{!}{\input{a}}\end{document}"
    )
    for command in (
        "pdflatex -halt-on-error -interaction=batchmode page",
        "pdftotext -raw page.pdf",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    printed = (tmp_path / "page.txt").read_text("utf-8")
    assert [text for text in (*commands, "[U+732B]", "5%") if text not in printed] == []


def test_a_picture_with_nothing_left_in_it_is_still_written(tmp_path):
    draw(NFA("a", 1, [], [], []), tmp_path / "a.tex", hide_dead=True)
    assert "\\end{tikzpicture}" in (tmp_path / "a.tex").read_text()
