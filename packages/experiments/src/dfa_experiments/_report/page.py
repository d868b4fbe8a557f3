"""Writes `results.csv`, `figures/`, `tables/` and the self-contained `report.html`."""

import base64
import io
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import jinja2
import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from dfa_core import GraphvizUnavailable, atomic_write, can_draw, load, to_svg
from dfa_experiments._api.views import Curves, Plot
from dfa_experiments._base.records import Exhibit
from dfa_experiments._report import top
from dfa_experiments._report.answers import make_answers
from dfa_experiments._report.canvas import STYLE
from dfa_experiments._report.exports import results_csv, write_tables
from dfa_experiments._report.naming import file_stem
from dfa_experiments._report.plots import draw_curves, draw_matrix, draw_plot
from dfa_experiments._report.results import Results, StoredRun, read_results
from dfa_experiments._report.tables import Winner, make_tables, split_cell

_MOST_EXHIBITING_RUNS = 100
_PIXELS_IN_AN_INCH = 116  # on the page


@dataclass(frozen=True)
class _Block:
    """A heading over one of: a PNG, markup, text."""

    title: str
    note: str = ""
    png: str = ""
    narrow_png: str = ""
    """The same panels in one column, for a phone."""
    width: int = 0
    markup: Markup | None = None
    text: str = ""
    files: str = ""
    folded: bool = False
    undrawn: str = ""
    """Why Graphviz could not draw it, and the cure."""


def write_reports(results: Results) -> str:
    """Returns what to tell the user if Graphviz could not load, else the empty text."""
    undrawn = _write_report(results)
    for earlier in results.folder.earlier_folders():
        _write_report(read_results(earlier))
    return undrawn


def _write_report(results: Results) -> str:
    path, config = results.folder.path, results.config
    _write(path / "results.csv", results_csv(results))
    (path / "figures").mkdir(exist_ok=True)
    exhibiting = [run for run in results.chosen_runs if run.result.exhibits]
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figures = _figures(results)
        exhibits = [
            (results.name(run), [_exhibit(results, run, e) for e in run.result.exhibits])
            for run in exhibiting[:_MOST_EXHIBITING_RUNS]
        ]
    undrawn = next((b.undrawn for _, blocks in exhibits for b in blocks if b.undrawn), "")
    if undrawn:
        undrawn += " The automata are stored: `experiments report DIR` draws them later, anywhere."
    tables = make_tables(results)
    shown = {table.title for table in tables} | {figure.title for figure in figures}
    # A plot against a pattern of settings is an offer, which few commands take up.
    shown |= {view.title for view in config.views if isinstance(view, Plot) and "*" in view.x}
    answers = make_answers(results)
    shown |= {answer.question for answer in answers}
    introduction = top.introduction_of(results)
    shown.add(introduction.title)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = environment.get_template("page.html.jinja").render(
        results=results,
        config=config,
        split_cell=split_cell,
        is_winner=lambda cell: isinstance(cell, Winner),
        introduction=introduction,
        define=top.Glossary(introduction.terms),
        what_was_run=top.what_was_run(results),
        answers=answers,
        prompted=top.prompted_run(results),
        further=top.further_settings(results),
        presets=list(dict.fromkeys(run.preset for run in config.runs)),
        overrides=list(dict.fromkeys(o for command in config.commands for o in command.overrides)),
        tables=list(zip(tables, write_tables(tables, path / "tables"), strict=True)),
        undrawn=undrawn,
        earlier=[f.path.relative_to(path).as_posix() for f in results.folder.earlier_folders()],
        empty_views=[view.title for view in config.views if view.title not in shown],
        figures=figures,
        exhibits=exhibits,
        more_exhibits=len(exhibiting) - len(exhibits),
        fixed=top.fixed_settings(results),
        machines=list(dict.fromkeys(_machine(run) for run in results.finished)),
    )
    _write(path / "report.html", page.encode())
    return undrawn


def _figures(results: Results) -> list[_Block]:
    blocks: dict[str, _Block] = {}
    for view in results.config.views:
        if not isinstance(view, Plot | Curves):
            continue
        figure = (
            draw_curves(results, view) if isinstance(view, Curves) else draw_plot(results, view)
        )
        if figure is not None:
            name = file_stem(view.title, "figure", blocks)
            blocks[name] = _picture(results, figure, name, view.title, view.note)
            if isinstance(view, Curves) and len(figure.axes) > 1:
                narrow = draw_curves(results, view, narrow=True) or figure
                png = base64.b64encode(_saved(narrow, "png")).decode()
                blocks[name] = replace(blocks[name], narrow_png=png)
    return list(blocks.values())


def _exhibit(results: Results, run: StoredRun, exhibit: Exhibit) -> _Block:
    if exhibit.kind == "text":
        return _Block(exhibit.title, text=exhibit.content)
    try:
        return _stored_exhibit(results, run, exhibit)
    except (FileNotFoundError, EOFError, ValueError) as error:
        return _Block(exhibit.title, text=f"It cannot be shown: {error}")


def _stored_exhibit(results: Results, run: StoredRun, exhibit: Exhibit) -> _Block:
    path = results.folder.run(run.entry.id) / Path(exhibit.content).name
    if exhibit.kind == "html":
        return _Block(exhibit.title, markup=Markup(path.read_text("utf-8")), folded=True)
    if exhibit.kind == "extraction":
        from lstar_extract import load_result, render_report

        markup = Markup(render_report(load_result(path)))
        note = f"In runs/{run.entry.id}/{path.name}, for lstar_extract.load_result"
        return _Block(exhibit.title, note, markup=markup, folded=True)
    if exhibit.kind == "matrix":
        figure = draw_matrix(np.load(path, allow_pickle=False), exhibit)
        return _picture(results, figure, f"{run.entry.id}-{path.stem}", exhibit.title, "")
    automaton = load(path)
    note = f"{automaton.num_states} states, in runs/{run.entry.id}/{path.name}"
    if not can_draw(automaton):
        return _Block(exhibit.title, note, text="Too large to draw.")
    try:
        return _Block(exhibit.title, note, markup=Markup(to_svg(automaton, marked=exhibit.marked)))
    except GraphvizUnavailable as error:
        return _Block(exhibit.title, note, text="Not drawn.", undrawn=str(error))


def _picture(results: Results, figure: Figure, name: str, title: str, note: str) -> _Block:
    files = {suffix: _saved(figure, suffix) for suffix in ("png", "pdf", "svg")}
    for suffix, data in files.items():
        _write(results.folder.path / "figures" / f"{name}.{suffix}", data)
    width = round(_PIXELS_IN_AN_INCH * figure.get_figwidth())
    png = base64.b64encode(files["png"]).decode()
    return _Block(title, note, png=png, width=width, files=f"figures/{name}.png, .pdf and .svg")


def _saved(figure: Figure, suffix: str) -> bytes:
    buffer, undated = io.BytesIO(), {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    figure.savefig(buffer, format=suffix, dpi=180, metadata=undated.get(suffix))
    figure.set_layout_engine("none")  # The layout takes most of the time, and is now done.
    return buffer.getvalue()


def _machine(run: StoredRun) -> str:
    return ", ".join(f"{key}: {value}" for key, value in run.result.hardware.items())


def _write(path: Path, data: bytes) -> None:
    with atomic_write(path) as file:
        file.write(data)
