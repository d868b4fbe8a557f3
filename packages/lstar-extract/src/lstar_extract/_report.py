"""Filling the report's template. Everything is escaped but the pictures, which dfa-core escapes."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

from dfa_core import DFA, Automaton, AutomatonError, GraphvizUnavailable, to_svg

from ._course.chart import Chart, chart_of
from ._course.fidelity import Fidelity
from ._course.wording import counted, distance_text, percent, rate_text, spell
from ._probabilistic.records import ProbabilisticAccount
from ._probabilistic.report import page_values
from ._regular.explanation import annotations, drawn_entry, is_legible, share, state_uses
from ._regular.records import Account
from ._regular.report import (
    answer_of,
    example_of,
    label_text,
    method_sentence,
    other_readable,
    parts_of,
    rates_of,
    readable_sentence,
    sources_of,
    stop_sentence,
    warnings_of,
)

if TYPE_CHECKING:
    from jinja2 import Environment

_REGEX_STATES = 8
_REGEX_CHARACTERS = 160


def render_report(
    result: Account | ProbabilisticAccount,
    *,
    title: str = "Extracted automaton",
    facts: Mapping[str, str] | None = None,
    rates: Mapping[str, Fidelity] | None = None,
    page: bool = False,
) -> str:
    """Return the account of an extraction as HTML that needs no script, font or network.

    By default it is a fragment with no ids and with styles that reach nothing outside it, so a
    page or notebook can hold any number of them. Where the automaton is too large to read, a
    smaller one from the frontier is drawn, and the report says so.

    Args:
        result: What `extract` or `extract_probabilistic` returned.
        title: The heading.
        facts: More rows for the table that describes the run, such as the model's name.
        rates: More rows for the table of rates, which a probabilistic result does not have.
        page: Return a whole document, to be saved as UTF-8.
    """
    if isinstance(result, ProbabilisticAccount):
        fragment, values = "probabilistic.html", page_values(result)
    else:
        fragment, values = "fragment.html", _page_values(result, rates or {})
    template = _environment().get_template("page.html" if page else fragment)
    return template.render(
        fragment=fragment,
        result=result,
        title=title,
        facts=facts or {},
        stop=stop_sentence(result),
        spell=partial(spell, alphabet=result.automaton.alphabet),
        **values,
    )


def _page_values(result: Account, rates: Mapping[str, Fidelity]) -> dict[str, object]:
    return {
        "answer": answer_of(result),
        "method": method_sentence(result),
        "example": example_of(result),
        "rates": {**rates_of(result), **rates},
        "parts": parts_of(result),
        "classes": [(label_text(result, y), f) for y, f in result.fidelity_by_class.items()],
        "sources": sources_of(result),
        "warnings": warnings_of(result),
        "readable": other_readable(result),
        "readable_sentence": readable_sentence(result),
        "is_dfa": isinstance(result.automaton, DFA),
        "label": partial(label_text, result),
        **_pictures(result),
        **_charts(result),
    }


def _pictures(result: Account) -> dict[str, object]:
    drawn, comparison = drawn_entry(result), result.target
    target = (
        comparison.target if comparison and comparison.distinguishing_word is not None else None
    )
    picture = target_picture = None
    with suppress(GraphvizUnavailable):
        if drawn:
            picture = to_svg(drawn.automaton, **annotations(result, drawn.automaton))
        if target is not None and is_legible(target := target.minimize()):
            target_picture = to_svg(target)
    return {
        "drawn": drawn,
        "picture": picture,
        "target_picture": target_picture,
        "uses": drawn and state_uses(result, drawn.automaton),
        "regex": drawn and _short_regex(drawn.automaton),
    }


def _charts(result: Account) -> dict[str, Chart | None]:
    entries = {entry.automaton.num_states: entry for entry in result.frontier}
    return {
        "frontier": chart_of(
            {size: entry.fidelity for size, entry in entries.items()},
            {size: e.fidelity_longer for size, e in entries.items() if e.fidelity_longer},
        ),
        "lengths": chart_of(result.fidelity_by_length, {}),
    }


def _short_regex(automaton: Automaton) -> str | None:
    if not isinstance(automaton, DFA) or automaton.num_states > _REGEX_STATES:
        return None
    try:
        regex = automaton.to_regex()
    except AutomatonError:  # past dfa-core's limit on length, so far too long to show
        return None
    return regex if len(regex) <= _REGEX_CHARACTERS else None


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("lstar_extract._course"),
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
