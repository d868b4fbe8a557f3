import math
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from dfa_core import DFA
from lstar_extract import (
    ExtractionError,
    Fidelity,
    FrontierEntry,
    HeldOut,
    draw_result,
    extract,
    render_report,
)

UNMEASURED = Fidelity(math.nan, 0.0, 1.0, math.nan, 0)
SVG = "{http://www.w3.org/2000/svg}"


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


def rate(value, majority=0.5, count=1600):
    return Fidelity(value, value - 0.01, value + 0.01, majority, count)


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


def test_it_opens_with_the_answer_and_follows_one_test_word(flawed):
    wrong = replace(flawed, fidelity=rate(0.5125), test_labels={tuple("011"): False})
    text = Page(render_report(wrong)).text
    assert "agrees with the model on 51.25% of 1,600 test words" in text
    assert "The model answers reject, and the automaton answers accept" in text
    unmeasured = replace(flawed, fidelity=UNMEASURED, test_labels={})
    assert "too few unasked words were left" in render_report(unmeasured)


def test_rates_near_100_percent_stay_apart_in_a_chart(flawed):
    by_length = {
        1: rate(0.5),
        2: Fidelity(0.995, 0.99, 1, 0.5, 999),
        3: Fidelity(0.999, 0.99, 1, 0.5, 999),
    }
    html = render_report(replace(flawed, fidelity_by_length=by_length))
    _, good, better = map(float, re.findall(r'cy="([\d.]+)" r="3"><title>Length', html))
    assert good - better > 20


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
    assert f"frontier: {smaller} state" in Page(render_report(replace(result, readable=None))).text
    readable = FrontierEntry(DFA.from_regex("(0|10*1)*"), rate(0.8125), rate(0.6875))
    text = Page(render_report(replace(result, readable=readable))).text
    assert "the best readable one from the frontier: 2 states" in text
    assert "Readable one and model81.25%" in text
    assert "Readable one and model, longer words68.75%" in text


def test_it_warns_when_one_state_would_do_as_well(flawed):
    assert "same label" in render_report(learn(lambda word: True))
    assert "same label" not in render_report(flawed)
    weak = replace(flawed, fidelity=replace(flawed.fidelity, low=0.4))
    assert "not clearly above the majority rate" in render_report(weak)


def test_where_nine_words_in_ten_have_one_label_the_headline_gives_each_labels_rate(flawed):
    by_class = {False: rate(0.9975, 1, 960), True: rate(0.25, 1, 40)}
    longer = rate(0.9676, majority=0.96)
    result = replace(flawed, fidelity_longer=longer, fidelity_longer_by_class=by_class)
    headline = re.search("model\\? <b>(.*?)</b>", render_report(result))[1]
    assert "99.75% for reject (960 words), 25.00% for accept (40 words)" in headline
    assert "96.00% have one label" in headline
    assert "<b>96.76%</b><span" not in render_report(result)
    assert "mostly of one label (False: 0.9975 of 960, True: 0.2500 of 40)" in repr(result)
    assert "one label" not in repr(flawed)


def test_a_miss_is_never_rounded_to_a_perfect_score(flawed):
    nearly = replace(flawed, fidelity=replace(flawed.fidelity, rate=0.999999))
    assert "Fidelity99.99%" in Page(render_report(nearly)).text


def test_longer_words_stand_beside_their_own_majority_and_source(flawed):
    held_out = HeldOut(longer_source="words of 22 to 41 symbols")
    longer = rate(0.73, majority=0.6125)
    frontier = tuple(replace(entry, fidelity_longer=rate(0.4375)) for entry in flawed.frontier)
    result = replace(flawed, fidelity_longer=longer, held_out=held_out, frontier=frontier)
    text = Page(render_report(result)).text
    assert re.search(r"On longer words73.00%.*majority rate 61.25%", text)
    assert "Longer wordswords of 22 to 41 symbols" in text
    assert "43.75% of 1,600 longer words" in text
    assert "clearly less faithful" in text
    assert "clearly less faithful" not in render_report(replace(flawed, fidelity_longer=None))


def test_it_says_what_became_of_the_test_words(flawed):
    held_out = HeldOut(
        kept=rate(0.5, count=60),
        dropped=rate(0.75, count=3),
        fresh=rate(0.25, count=40),
        fresh_source="words of 11 symbols",
    )
    result = replace(flawed, held_out=held_out, stop_reason="failed", queries_sent=1234)
    text = Page(render_report(result)).text
    for row in ("Never asked.*50.00%.*60", "Asked by.*75.00%.*3", "Fresh.*25.00%.*40"):
        assert re.search(f"(?m)^{row}$", text)
    for part in ("words of 11 symbols", "The model failed", "1,234 sent to the model"):
        assert part in text


def test_an_unmeasured_fidelity_is_said_in_words(flawed):
    entries = tuple(FrontierEntry(e.automaton, UNMEASURED, UNMEASURED) for e in flawed.frontier)
    result = replace(
        flawed,
        fidelity=UNMEASURED,
        fidelity_longer=UNMEASURED,
        frontier=entries,
        readable=entries[0],
        fidelity_by_length={},
        fidelity_by_class={},
        disagreements=(),
        test_labels={},
    )
    html = render_report(result)
    assert "Fidelitycould not be measured" in Page(html).text
    assert not re.search(r"(?i)\bnan\b", html)


def test_agreeing_with_a_function_is_not_called_equivalence(flawed):
    target = replace(flawed.target, target=None, distinguishing_word=None)
    text = Page(render_report(replace(flawed, target=target))).text
    assert "that is no proof" in text
    assert "equivalent" not in text
    differing = replace(flawed, target=replace(target, distinguishing_word=("0", "1")))
    assert "The shortest word found that shows it is 01" in Page(render_report(differing)).text


def test_the_picture_gives_access_words_traffic_and_errors(flawed, tmp_path):
    ends_in_10 = DFA("01", [[0, 1], [2, 1], [0, 1]], [2])
    # The visits are 0 0, 0 1 2, 0 1 1 and 0 1 1 2. The model rejects 110.
    labels = {("0",): False, tuple("10"): True, tuple("11"): False, tuple("110"): False}
    draw_result(replace(flawed, test_labels=labels), tmp_path / "a.svg", automaton=ends_in_10)
    states = ElementTree.parse(tmp_path / "a.svg").findall(f".//{SVG}g[@class='node'][{SVG}text]")
    assert [[text.text for text in state.iter(f"{SVG}text")] for state in states] == [
        ["0", "ε", "42%"],
        ["1", "“1”", "42%"],
        ["2", "“10”", "17%", "1/2 wrong"],
    ]
    assert [state.find(f"{SVG}path").get("fill") == "white" for state in states] == [1, 1, 0]
    assert "not the chosen automaton" in (tmp_path / "a.svg").read_text("utf-8")


def test_what_cannot_be_drawn_is_refused(flawed, tmp_path):
    with pytest.raises(ExtractionError, match="takes a Result"):
        draw_result(flawed.automaton, tmp_path / "a.svg")
    with pytest.raises(ExtractionError, match="over the result's alphabet"):
        draw_result(flawed, tmp_path / "a.svg", automaton=DFA.from_regex("ab"))
    with pytest.raises(ExtractionError, match=r"\.tex"):
        draw_result(flawed, tmp_path / "a.gif")
    assert not list(tmp_path.iterdir())
