"""Filling the report's template. Everything is escaped but the pictures, which dfa-core escapes."""

from collections.abc import Mapping
from functools import cache, partial
from typing import TYPE_CHECKING

from dfa_core import DFA, Automaton, AutomatonError, GraphvizUnavailable, to_svg

from ..._base.fidelity import Fidelity
from ..._base.records import Account
from .account import drawn_entry, is_readable, percent, rates_of, spell, stop_sentence, warnings_of
from .chart import chart_of

if TYPE_CHECKING:
    from jinja2 import Environment

_REGEX_STATES = 8
_REGEX_CHARACTERS = 160


def render_report(
    result: Account,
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
        result: What `extract` returned.
        title: The heading.
        facts: More rows for the table that describes the run, such as the model's name.
        rates: More rows for the table of rates.
        page: Return a whole document, to be saved as UTF-8.
    """
    drawn, target = drawn_entry(result), result.target
    differs = target is not None and target.distinguishing_word is not None
    intended = target.target.minimize() if target and differs else None
    return (
        _environment()
        .get_template("page.html" if page else "fragment.html")
        .render(
            result=result,
            title=title,
            facts=facts or {},
            rates={**rates_of(result), **(rates or {})},
            warnings=warnings_of(result),
            stop=stop_sentence(result),
            is_dfa=isinstance(result.automaton, DFA),
            drawn=drawn,
            picture=drawn and _picture(drawn.automaton),
            regex=drawn and _short_regex(drawn.automaton),
            target_picture=intended and is_readable(intended) and _picture(intended),
            frontier=chart_of({e.automaton.num_states: e.fidelity for e in result.frontier}),
            lengths=chart_of(result.fidelity_by_length),
            spell=partial(spell, alphabet=result.automaton.alphabet),
        )
    )


def _picture(automaton: Automaton) -> str:
    try:
        return to_svg(automaton)
    except GraphvizUnavailable:
        return "<p>There is no picture, because Graphviz could not load.</p>"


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
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, count="{:,}".format, zip=zip)
    return environment
