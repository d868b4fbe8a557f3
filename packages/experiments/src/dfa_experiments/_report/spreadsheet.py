"""`results.csv`: one row for each run and metric."""

import csv
import io

from dfa_experiments._planning.resolve import show
from dfa_experiments._report.results import Results, columns

_OWN = ("run", "preset", "seed", "metric", "value", "low", "high", "paper")


def results_csv(results: Results) -> bytes:
    """A failed run has one row, the metric `failed` with value 1."""
    keys = list(dict.fromkeys(key for entry in results.config.runs for key in columns(entry)))
    text = io.StringIO()
    writer = csv.writer(text)
    names = (f"settings.{key}" if key in _OWN else key for key in keys)
    writer.writerow([*_OWN[:2], *map(_cell, names), *_OWN[2:]])
    for run in (*results.finished, *results.failed):
        entry, settings = run.entry, columns(run.entry)
        start = [entry.id, entry.preset, *(settings.get(key, "") for key in keys), entry.seed]
        rows = [
            (name, metric.value, *(metric.interval or (None, None)), metric.paper)
            for name, metric in run.result.metrics.items()
        ]
        for row in rows if run.result.error is None else [("failed", 1, None, None, None)]:
            writer.writerow([*map(_cell, start), *("" if x is None else _cell(x) for x in row)])
    return text.getvalue().encode()


def _cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = show(value)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if isinstance(value, str) and formula else text
