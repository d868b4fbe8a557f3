"""What goes to other programs: `results.csv`, rows for Python, and the tables as LaTeX."""

import csv
import io
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pylatexenc.latexencode import unicode_to_latex

from dfa_core import atomic_write
from dfa_experiments._base.records import Metric
from dfa_experiments._planning.resolve import show
from dfa_experiments._report.answers import make_answers
from dfa_experiments._report.naming import file_stem
from dfa_experiments._report.results import Results, StoredRun, columns, unused_by
from dfa_experiments._report.tables import TextTable, Winner, split_cell

_OWN = ("run", "preset", "seed", "metric", "value", "low", "high", "paper", "chosen")
_OF_CURVES = ("run", "preset", "seed", "curve", "x", "y", "chosen")
_OF_ANSWERS = ("question", "verdict", "metric", "against", "difference", "low", "high", "seeds")


def result_rows(results: Results, unset: object = None) -> list[dict[str, Any]]:
    """A failed run has one row, the metric `failed` with value 1. `unset` stands for a None."""
    rows = []
    for run, start, chosen in _starts(results, _OWN, unset):
        metrics = run.result.metrics if run.result.error is None else {"failed": Metric(value=1)}
        for name, metric in metrics.items():
            low, high = metric.interval or (None, None)
            value = metric.value if run.result.error is None else 1
            own = {"metric": name, "value": value, "low": low, "high": high, "paper": metric.paper}
            rows.append(start | own | {"chosen": chosen})
    return rows


def curve_rows(results: Results) -> list[dict[str, Any]]:
    return [
        start | {"curve": name, "x": x, "y": y, "chosen": chosen}
        for run, start, chosen in _starts(results, _OF_CURVES, None)
        for name, curve in run.result.curves.items()
        for x, y in zip(curve.x, curve.y, strict=True)
    ]


def answer_rows(results: Results) -> list[dict[str, Any]]:
    rows = []
    for answer in make_answers(results):
        for own in answer.verdicts:
            figures = own.metric, own.against, own.gap, *(own.interval or (None, None)), own.seeds
            row = dict(zip(_OF_ANSWERS, (answer.question, own.word, *figures), strict=True))
            rows.append(row | _applied(own.variant.settings, _OF_ANSWERS))
    return rows


def results_csv(results: Results) -> bytes:
    """A setting that is None reads `none`, and one that a run lacks or never used is empty."""
    text, rows = io.StringIO(), result_rows(results, "none")
    writer = csv.writer(text)
    writer.writerow(map(_cell, rows[0] if rows else _OWN))
    writer.writerows(["" if cell is None else _cell(cell) for cell in row.values()] for row in rows)
    return text.getvalue().encode()


def _starts(
    results: Results, taken: Sequence[str], unset: object
) -> Iterator[tuple[StoredRun, dict[str, Any], bool]]:
    """Each stored run, the cells that its rows begin with, and whether it was chosen."""
    settings = {entry.id: _applied(columns(entry), taken) for entry in results.config.runs}
    empty = dict.fromkeys(key for own in settings.values() for key in own)
    chosen = {run.entry.id for run in results.chosen_runs}
    for run in (*results.finished, *results.failed):
        entry = run.entry
        own = {key: unset if value is None else value for key, value in settings[entry.id].items()}
        start = {"run": entry.id, "preset": entry.preset, **empty, **own, "seed": entry.seed}
        yield run, start, entry.id in chosen


def _applied(settings: Mapping[str, Any], taken: Sequence[str]) -> dict[str, Any]:
    unused = unused_by(settings)
    return {f"settings.{k}" if k in taken else k: v for k, v in settings.items() if k not in unused}


def _cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = show(value)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if isinstance(value, str) and formula else text


_MARK = b"% Written by dfa-experiments, and replaced while this line stands. It needs booktabs.\n"
_BEYOND_LATEX = re.compile("[^ -~¡-žΑ-Ωα-ω–—‘’“”…−→∞≠≤≥]|[«»\xadÐÞðþĄąĐđĘęĮįŉŊŋŲų\u03a2]")  # noqa: RUF001
"""What LaTeX's own fonts lack. It is written as Python would escape it."""
_AS_TYPED = {"|": r"\textbar{}", '"': r"\texttt{\char34}", "`": r"\texttt{\char18}"}
_AS_TYPED |= {"-": "-{}", "'": "'{}"}  # which would join with the next into a dash or a quote


def write_tables(tables: Sequence[TextTable], folder: Path) -> list[str]:
    """Returns the files' names. A file that the user has taken over is left as it is."""
    stems: list[str] = []
    for table in tables:
        stems.append(file_stem(table.title, "table", stems))
        path = folder / f"{stems[-1]}.tex"
        old = path.read_bytes() if path.exists() else b""
        if _MARK.startswith(old[: len(_MARK)].rstrip(b"\0")):  # or what a power cut left of it
            folder.mkdir(exist_ok=True)
            with atomic_write(path) as file:
                file.write(_MARK + _tabular(table).encode())
    return [f"{stem}.tex" for stem in stems]


def _tabular(table: TextTable) -> str:
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    notes = textwrap.wrap(_BEYOND_LATEX.sub("?", table.note), 98)
    lines = [f"% {note}" for note in notes]
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", _row(map(_latex, table.header))]
    lines.append(r"\midrule")
    for row in table.rows:
        lines.append(_row([*map(_latex, row[: table.labels]), *map(_figure, row[table.labels :])]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _row(texts: Iterable[str]) -> str:
    """The braces keep a leading [ or * from being read as an option of the line before."""
    return " & ".join(f"{{{t}}}" if t.startswith(("[", "*", "(")) else t for t in texts) + r" \\"


def _figure(cell: str) -> str:
    """What follows the mean goes under it in small type, so that the table fits a page."""
    mean, *rest = map(_latex, split_cell(cell))
    mean = rf"\textbf{{{mean}}}" if isinstance(cell, Winner) else mean
    lines = r"\\[-0.9ex]".join([mean, *(rf"{{\scriptsize {line}}}" for line in rest)])
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{lines}\end{{tabular}}" if rest else mean


def _latex(text: str) -> str:
    plain = _BEYOND_LATEX.sub(lambda match: ascii(match[0])[1:-1], text)
    parts = re.split(r"""([|"`]|-(?=-)|'(?='))""", plain)
    return "".join(
        _AS_TYPED[part] if place % 2 else unicode_to_latex(part) for place, part in enumerate(parts)
    )
