import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from dfa_experiments import Table
from dfa_experiments._base.records import Metric
from dfa_experiments._report.exports import write_tables
from dfa_experiments._report.tables import TextTable, Winner, make_tables
from dfa_experiments._report.top import further_settings
from experiments_command import TOY, experiments, rows
from stored_results import results_of

HOSTILE = "=1+1</td><script>document.title='run'</script>$\\bad{$[/b]&"


def table_of(view, *runs, together=1):
    (table,) = make_tables(results_of(view, *runs, together=together))
    return [table.header, *table.rows]


def test_a_table_gives_mean_sample_deviation_seeds_and_the_papers_figure():
    def rate(value):
        return {"m": Metric(value=value, paper=0.5, percent=True)}

    runs = [({"k": 1}, rate(v)) for v in (0.1, 0.2, 0.6)] + [
        ({"k": 2}, rate(0.99999)),
        ({"k": 2}, None),
    ]
    assert table_of(Table(title="t"), *runs) == [
        ["k", "seeds", "m", "paper"],
        ["1", "3", "30.00% ± 26.46", "50.00%"],
        ["2", "1 of 2", "99.99%", "50.00%"],
    ]


def test_a_seed_without_a_value_is_counted_out_loud():
    runs = [({"k": 1}, {"m": 4}), ({"k": 1}, {"m": None}), ({"k": 2}, {"m": None})]
    assert table_of(Table(title="t"), *runs)[1:] == [["1", "2", "4 (n=1)"], ["2", "1", "-"]]


def test_the_best_settings_are_chosen_on_the_named_metric_alone():
    runs = [
        ({"model": "a", "lr": 1}, {"valid": 0.9, "test": 0.1, "size": 5}),
        ({"model": "a", "lr": 2}, {"valid": 0.8, "test": 0.9, "size": 2}),
        ({"model": "b", "lr": 1}, {"valid": 0.1, "test": 0.2, "size": 1}),
        ({"model": "b", "lr": 2}, {"valid": 0.7, "test": 0.3, "size": 1}),
        ({"model": "b", "lr": 2}, None),
    ]
    best = Table(title="t", metrics=("test",), best="valid", over=("lr",))
    assert table_of(best, *runs)[1:] == [["a", "1", "0.1"], ["b", "1", "0.2"]]
    least = Table(
        title="t",
        metrics=("size",),
        best="size",
        lowest=True,
        over=("lr",),
        at_least={"valid": 0.75},
    )
    assert table_of(least, *runs)[1:] == [["a", "2", "2"]]
    unmet = Table(title="t", metrics=("size",), at_least={"valid": 0.99})
    assert table_of(unmet, *runs)[1:] == [["Nothing reaches valid 0.99."]]


def test_an_interval_is_as_given_for_one_seed_and_widens_where_seeds_differ():
    runs = [
        ({"k": k}, {"m": Metric(value=v, interval=(v - 1, 2 * v))})
        for k, v in ((1, 2), (1, 4), (2, 5))
    ]
    assert [row[-1] for row in table_of(Table(title="t"), *runs)[1:]] == [
        "3.00 ± 1.41 [-3.25, 7.02]",
        "5.00 [4.00, 10.00]",
    ]


@pytest.mark.skipif(
    not all(map(shutil.which, ["pdflatex", "pdftotext"])), reason="needs LaTeX and Poppler"
)
def test_a_latex_table_compiles_with_any_text_and_prints_it_as_typed():
    typed = ["(ab|ba)*", "a--b<c>", '[x]"y"', "#$%&{}\\"]
    every = ["".join(map(chr, range(at, at + 16))) for at in (*range(0, 1200, 16), 8208, 0x4E00)]
    rows = [[text, Winner("1.00% [0.50, 2.00]; best 3")] for text in (*typed, "\x1b", *every)]
    (name,) = write_tables([TextTable("t", "", ["task", "m"], rows, 1)], Path())
    assert Path(name).read_text().replace("\n", "").isprintable()
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{t}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, capture_output=True)
    printed = subprocess.check_output(["pdftotext", "paper.pdf", "-"], text=True).split()
    assert {*typed, "\\x1b"} <= {*printed}


def test_pooling_averages_within_each_whole_seed_and_leaves_out_what_falls_short():
    def run(language, value, ok=1):
        return {"language": language}, {"m": value, "ok": ok}

    runs = [
        run("a", 1),
        run("b", 3),
        run("a", 4),
        run("b", 100, ok=0),
        run("a", 50),
        (run("b", 0)[0], None),
    ]
    view = Table(title="t", metrics=("m",), pool=("language",), at_least={"ok": 1})
    assert table_of(view, *runs, together=2)[1:] == [["m", "3.00", "1.41", "2 of 3"]]


def test_rows_are_named_by_few_settings_and_the_rest_are_listed_once():
    grids = [
        {"lr": 1, "epochs": 3, "model": "a", "task": "x", "width": width} for width in (8, 16)
    ] + [{"lr": 2, "epochs": 5, "model": "b", "task": "y", "width": 8, "heads": 2}]
    runs = [(settings, {"m": 1}) for settings in grids]
    assert table_of(Table(title="t"), *runs)[0] == ["model", "task", "width", "m"]
    assert further_settings(results_of(Table(title="t"), *runs)) == [
        ("model=a", "lr=1 epochs=3"),
        ("model=b", "lr=2 epochs=5 heads=2"),
    ]


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ((0.004719, 0.1305), ["0.0047", "0.1305"]),
        ((0.00002, 0.5), ["0.00002", "0.50000"]),
        ((3e-20, 0.5), ["3.0e-20", "0.500000"]),
        ((4, 27_269), ["4", "27,269"]),
        ((12.346, 2), ["12.35", "2.00"]),
        ((0, -1.5), ["0.0", "-1.5"]),
    ],
)
def test_the_figures_of_a_column_have_the_same_decimals(values, texts):
    runs = [({"k": k}, {"m": value}) for k, value in enumerate(values)]
    assert [row[-1] for row in table_of(Table(title="t"), *runs)[1:]] == texts


def test_no_deviation_is_shown_for_one_seed_or_where_it_would_read_as_zero():
    assert table_of(Table(title="t"), ({}, {"m": 3})) == [["metric", "value"], ["m", "3"]]
    runs = [({"k": k}, {"m": v}) for k, v in ((1, 0.5), (1, 0.500001), (2, 0.25), (2, 0.25))]
    assert [row[-1] for row in table_of(Table(title="t"), *runs)[1:]] == ["0.5000", "0.2500"]


def test_a_bool_reads_as_yes_no_or_a_count_of_seeds():
    answers = (1, 1), (1, 1), (2, 0), (2, 0), (3, 1), (3, 0)
    runs = [({"k": k}, {"m": Metric(value=v, yes_no=True)}) for k, v in answers]
    assert [row[-1] for row in table_of(Table(title="t"), *runs)[1:]] == ["yes", "no", "1 of 2"]


def test_a_lost_exhibit_costs_only_itself(hostile_page):
    next(Path("out").glob("runs/*/matrix-*.npy")).write_bytes(b"")
    next(Path("out").glob("runs/*/automaton-*.json")).unlink()
    experiments("report", "out")
    assert hostile_page.read_text().count("It cannot be shown") == 2


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def hostile_page():
    experiments("run", "toy.py:drawn", f'text=plain,"{HOSTILE}"', "x=-1,2", "--out", "out")
    return Path("out/report.html")


def test_the_page_stands_alone_and_users_text_stays_text(hostile_page):
    page = Page(hostile_page.read_text())
    assert "script" not in page.tags
    assert page.text.count(HOSTILE) >= 8
    assert page.tags.count("svg") == 2
    assert page.links
    assert all(link.startswith("data:image/png") for link in page.links)
    assert {(row["text"], row["x"]) for row in rows() if row["metric"] == f"'{HOSTILE}"} == {
        (f"'{HOSTILE}", "-1.0"),
        (f"'{HOSTILE}", "2.0"),
    }
    assert Path("out/figures/square-by-x.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in Path("out/figures/square-by-x.svg").read_text()
    assert Path("out/figures/ramps.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_the_page_and_runs_nothing(hostile_page, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --enable-logging=stderr --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run(
        [*command, hostile_page.resolve().as_uri()], capture_output=True, text=True, timeout=120
    )
    assert "<title>drawn</title>" in shown.stdout
    assert Page(shown.stdout).text.count(HOSTILE) >= 8
    assert "CONSOLE" not in shown.stderr


def test_a_report_says_how_it_was_made_and_needs_no_studys_code():
    experiments("run", TOY, "--preset", "paper", "x=2", "--seeds", 1, "--out", "out")
    page = Path("out/report.html")
    first = page.read_text()
    text = re.sub(r"\s+", " ", Page(first).text)
    assert "Preset paper, overridden: x=2; --seeds 1." in text
    assert "experiments run toy.py:study --preset paper x=2 --seeds 1 --out out" in text
    Path("toy.py").unlink()
    page.unlink()
    experiments("report", "out")
    assert page.read_text() == first


def test_a_users_study_opens_with_its_question_answer_and_prompt():
    Path("own.py").write_text(f"""
from dfa_experiments import Answer, Introduction, Settings, Study
TEXT = {HOSTILE!r}

class Own(Settings):
    x: int = 1

def measure(settings, run):
    run.record("gain", settings.x)
    run.prompt(TEXT, [TEXT, "?"], {{1: TEXT}}, mistakes={{1: TEXT}}, note=TEXT)

study = Study(name="own", summary="", settings=Own, measure=measure, views=[
    Introduction(title="Does it pay?", source=TEXT, note=TEXT, terms={{"gain": TEXT}}),
    Answer(title="Is it above 1?", metric="gain", beats=1),
    Answer(title="Mistyped?", metric="gian"),
])
""")
    printed = experiments("run", "own.py:study", "x=1,2", "--out", "out")
    page = Page(Path("out/report.html").read_text())
    assert "Yes in 1 of the 2 cases, no in 1." in printed
    assert "Is it above 1? Yes in 1 of the 2 cases, no in 1." in page.text
    assert "no finished run has what they show: “Mistyped?”" in page.text
    assert page.text.count(HOSTILE) == 8
    assert "script" not in page.tags


def test_a_later_or_damaged_file_is_refused_by_name():
    experiments("run", TOY, "--out", "out")
    result = next(Path("out").glob("runs/*/result.json"))
    result.write_text('{"format_version": 2}')
    assert "Upgrade dfa-experiments" in experiments("report", "out", code=2)
    result.write_text('{"format_version": 1, "metr')
    assert f"{result} is damaged" in experiments("report", "out", code=2)
