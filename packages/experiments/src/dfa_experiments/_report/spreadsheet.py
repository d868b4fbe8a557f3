"""`results.csv`: one row for each run and metric."""

import csv
import io
from typing import Any

from dfa_experiments._planning.resolve import show
from dfa_experiments._report.results import Results, columns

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
