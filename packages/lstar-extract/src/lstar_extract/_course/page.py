"""The frame of a report, on a page or in a terminal. Each kind of result registers its own part.

Everything on a page is escaped but the pictures, which dfa-core escapes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, singledispatch
from typing import TYPE_CHECKING, Any

from .._base.errors import ExtractionError
from .fidelity import Fidelity
from .wording import counted, distance_text, percent, rate_text, share, shown, spell

if TYPE_CHECKING:
    from jinja2 import Environment

Rates = Mapping[str, Fidelity]
Table = list[tuple[str, ...]]
"""Rows of text, of which the first holds the titles."""

_STOPS = {
    "converged": "The method ran to its end.",
    "time": "The time ran out; this is the best automaton found by then.",
    "queries": "The queries ran out; this is the best automaton found by then.",
    "interrupted": "The run was interrupted; this is the best automaton found by then.",
    "failed": "The model failed; this is the best automaton found by then.",
}


@dataclass(frozen=True)
class Summary:
    """A report's main figures, for a terminal."""

    headline: list[str]
    tables: list[Table]
    lines: list[str]
    warnings: list[str]


@singledispatch
def summary_of(result: object, rates: Rates) -> Summary:
    """Return a result's summary, with more `rates` for its table."""
    raise NotImplementedError


@singledispatch
def page_of(result: object, rates: Rates) -> dict[str, object]:
    """Return the `template`, the `alphabet`, the default `title`, and what else the page needs."""
    raise ExtractionError(
        "render_report takes a result, a verdict, a probing or a comparison, not a "
        f"{type(result).__name__}."
    )


def text_of(tables: Mapping[str, Table]) -> str:
    """Tables under their headings, as plain text."""
    parts = []
    for heading, rows in tables.items():
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        parts.append("\n".join([f"{heading}:", *lines]))
    return shown("\n\n".join(parts))


def opening(result: Any, kind: str) -> list[str]:
    """The size, the cost and why the run stopped."""
    cost = (
        f"A {result.automaton.num_states:,}-state {kind}, from {result.queries:,} queries "
        f"({result.queries_sent:,} sent to the model, counting repeats) in {result.seconds:.1f} s."
    )
    return [cost, _STOPS[result.stop_reason]]


def render_report(
    result: object,
    *,
    title: str | None = None,
    facts: Mapping[str, str] | None = None,
    rates: Rates | None = None,
    page: bool = False,
) -> str:
    """Return the account of an extraction as HTML that needs no script, font or network.

    By default it is a fragment with no ids and with styles that reach nothing outside it, so a
    page or notebook can hold any number of them. Where the automaton is too large to read, a
    smaller one from the frontier is drawn, and the report says so.

    Args:
        result: What `extract`, `extract_probabilistic`, `verify`, `probe` or `compare` returned.
        title: The heading.
        facts: More rows for the table that describes the run, such as the model's name.
        rates: More rows for the table of rates, which a probabilistic result does not have.
        page: Return a whole document, to be saved as UTF-8.
    """
    values: dict[str, Any] = page_of(result, rates or {})
    values["spell"] = lambda word: spell(word, values["alphabet"])
    values["title"] = title or values["title"]
    template = _environment().get_template(values["template"])
    return template.render(result=result, facts=facts or {}, page=page, stops=_STOPS, **values)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("lstar_extract", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent, rate=rate_text, share=share, counted=counted, count="{:,}".format, zip=zip
    )
    environment.filters["distance"] = distance_text
    return environment
