"""What goes to other programs: `results.csv`, and the tables as LaTeX."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pylatexenc.latexencode import unicode_to_latex

from dfa_core import atomic_write
from dfa_experiments._planning.resolve import show
from dfa_experiments._report.naming import file_stem
from dfa_experiments._report.results import Results, columns
from dfa_experiments._report.tables import TextTable

_OWN = ("run", "preset", "seed", "metric", "value", "low", "high", "paper")


def result_rows(results: Results) -> list[dict[str, Any]]:
    """A failed run has one row, the metric `failed` with value 1."""
    keys, found = _keys(results), []
    for run in (*results.finished, *results.failed):
        entry, settings = run.entry, columns(run.entry)
        start = [entry.id, entry.preset, *map(settings.get, keys), entry.seed]
        rows = [
            (name, metric.value, *(metric.interval or (None, None)), metric.paper)
            for name, metric in run.result.metrics.items()
        ]
        for row in rows if run.result.error is None else [("failed", 1, None, None, None)]:
            found.append(dict(zip(_header(keys), (*start, *row), strict=True)))
    return found


def results_csv(results: Results) -> bytes:
    """A setting that is None reads `none`, and one that a run lacks is empty."""
    text, keys = io.StringIO(), _keys(results)
    writer, header = csv.writer(text), _header(keys)
    writer.writerow(map(_cell, header))
    given = {
        entry.id: set(_header(list(columns(entry)))) - {*_OWN} for entry in results.config.runs
    }
    for row in result_rows(results):
        own = given[row["run"]]
        writer.writerow("" if v is None and k not in own else _cell(v) for k, v in row.items())
    return text.getvalue().encode()


def _keys(results: Results) -> list[str]:
    return list(dict.fromkeys(key for entry in results.config.runs for key in columns(entry)))


def _header(keys: list[str]) -> list[str]:
    return [*_OWN[:2], *(f"settings.{key}" if key in _OWN else key for key in keys), *_OWN[2:]]


def _cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = show(value)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if isinstance(value, str) and formula else text


_MARK = b"% Written by dfa-experiments, and replaced while this line stands. It needs booktabs.\n"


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
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", _row(table.header), r"\midrule"]
    return "\n".join([*lines, *map(_row, table.rows), r"\bottomrule", r"\end{tabular}", ""])


def _row(cells: Iterable[str]) -> str:
    """The braces keep a leading [ or * from being read as an option of the line before."""
    texts = (unicode_to_latex(" ".join(cell.split()), unknown_char_warning=False) for cell in cells)
    return " & ".join(f"{{{t}}}" if t.startswith(("[", "*", "(")) else t for t in texts) + r" \\"
