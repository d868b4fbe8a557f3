import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from dfa_core import DFA
from lstar_extract import extract, render_report


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def learn(rule, alphabet="01", **options):
    return extract(
        lambda words: list(map(rule, words)), alphabet, time_limit=None, max_queries=9000, **options
    )


@pytest.fixture(scope="module")
def flawed():
    return learn(lambda word: word.count("1") % 2 == 0 or word == tuple("010"), target="(0|10*1)*")


def test_it_gives_the_figures_and_the_models_errors(flawed):
    text = Page(render_report(flawed, facts={"Model": "parity"})).text
    fidelity = flawed.fidelity
    for part in (f"{fidelity.low:.2%}", f"{fidelity.majority:.2%}", f"{flawed.queries:,}"):
        assert part in text
    assert "010acceptreject" in text
    assert "Modelparity" in text


def test_the_fragment_is_self_contained_and_styles_only_itself(flawed):
    html = render_report(flawed)
    page = Page(html)
    assert page.tags[0] == "div"
    assert not {"html", "body", "script", "link", "img"} & set(page.tags)
    assert not {"id", "href", "src"} & page.attributes
    rules = re.findall(r"([^{}]+)\{", html.split("<style>")[1].split("</style>")[0])
    assert rules
    assert all(part.strip().startswith(".lx-report") for r in rules for part in r.split(","))
    assert html in render_report(flawed, page=True)
    assert flawed._repr_html_() == html


def test_symbols_labels_and_titles_stay_text():
    symbols = ["<unk>", "</s>", "<blink>&", '"', "a b"]
    result = learn(lambda word: f"<marquee>{word[-1:]}", symbols)
    result = replace(result, notes=("<marquee>",))
    html = render_report(result, title="<blink>", facts={"<blink>": "<blink>"}, page=True)
    page = Page(html)
    assert not {"unk", "s", "blink", "marquee"} & set(page.tags)
    assert "<marquee>('<blink>&',)" in page.text


def test_a_smaller_automaton_is_drawn_where_the_best_is_too_large():
    dfa = DFA("01", [[2 * q % 41, (2 * q + 1) % 41] for q in range(41)], range(9))
    result = extract(dfa.outputs, "01", time_limit=None, max_queries=30_000)
    assert result.automaton.num_states == 41
    smaller = max(n for e in result.frontier if (n := e.automaton.num_states) <= 30)
    assert f"frontier: {smaller} state" in Page(render_report(result)).text


def test_it_warns_when_one_state_would_do_as_well(flawed):
    assert "same label" in render_report(learn(lambda word: True))
    assert "same label" not in render_report(flawed)
    weak = replace(flawed, fidelity=replace(flawed.fidelity, low=0.4))
    assert "not clearly above the majority rate" in render_report(weak)


def test_a_miss_is_never_rounded_to_a_perfect_score(flawed):
    nearly = replace(flawed, fidelity=replace(flawed.fidelity, rate=0.999999))
    assert "Fidelity99.99%" in Page(render_report(nearly)).text
