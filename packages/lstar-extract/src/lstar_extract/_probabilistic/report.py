"""What there is to say and to draw about a probabilistic result, on a page or in a terminal."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from dfa_core import GraphvizUnavailable, ProbabilisticAutomaton, to_svg

from .._base.protocols import Word
from .._course.chart import distance_chart
from .._course.page import Rates, Summary, Table, opening, page_of, summary_of
from .._course.wording import counted, distance_text, percent
from .result import ProbabilisticEntry, ProbabilisticFidelity, ProbabilisticResult

_LEGIBLE_STATES = 20
_LEGIBLE_STEPS = 32
_DRAWN = 0.01  # what `hide_dead` keeps in a picture
_LISTED_SYMBOLS = 6


@summary_of.register
def _summary(result: ProbabilisticResult, rates: Rates) -> Summary:
    fidelity, scores = result.fidelity, _scores(result)
    tables = [score_table(f"On all {fidelity.prefixes:,} test prefixes", scores)]
    if fidelity.unseen:
        unseen = {name: score.unseen for name, score in scores.items() if score.unseen}
        tables.append(score_table(f"On the {fidelity.unseen.prefixes:,} unseen prefixes", unseen))
    lines, warnings = [f"Test words: {result.test_source}."], warnings_of(result)
    if result.outside:
        lines.append(f"Probability outside the alphabet, on average: {result.outside:.2%}.")
    lines += [note for note in result.notes if note not in warnings]
    return Summary(opening(result, "probabilistic automaton"), tables, lines, warnings)


@page_of.register
def _page(result: ProbabilisticResult, rates: Rates) -> dict[str, object]:
    drawn, picture = drawn_entry(result), None
    with suppress(GraphvizUnavailable):
        picture = to_svg(drawn.automaton, hide_dead=True)
    distances = {
        e.automaton.num_states: (e.fidelity.tvd, *e.fidelity.tvd_interval, e.ngram.tvd)
        for e in result.frontier
    }
    return {
        "template": "_probabilistic/report.html",
        "title": "Extracted automaton",
        "alphabet": result.automaton.alphabet,
        "answer": _answer(result),
        "scores": _scores(result),
        "warnings": warnings_of(result),
        "drawn": drawn,
        "picture": picture,
        "states": _states(drawn.automaton),
        "chart": distance_chart(distances),
    }


def score_table(heading: str, scores: Mapping[str, ProbabilisticFidelity]) -> Table:
    rows: Table = [(heading, "TVD", "95% interval", "KL", "Agreement")]
    for name, f in scores.items():
        ends = "-".join(map(distance_text, f.tvd_interval))
        rows.append((name, distance_text(f.tvd), ends, distance_text(f.kl), percent(f.agreement)))
    return rows


def _answer(result: ProbabilisticResult) -> str:
    """How close the automaton is to the model, beside the baseline of its size."""
    size = counted(result.automaton.num_states, "state")
    ours, ngram = (distance_text(f.tvd) for f in (result.fidelity, result.ngram))
    text = (
        f"An automaton of {size} is at a mean distance of {ours} from the model's probabilities, "
        "on a scale from 0 to 1. The best n-gram model of that size, which sees only the last few "
        f"symbols, is at {ngram}."
    )
    if (unseen := result.fidelity.unseen) and result.ngram.unseen:
        ours, ngram = (distance_text(f.tvd) for f in (unseen, result.ngram.unseen))
        text += f" On test prefixes that the extraction never used, they are at {ours} and {ngram}."
    return text


def _scores(result: ProbabilisticResult) -> dict[str, ProbabilisticFidelity]:
    """The automaton and its baselines, by name."""
    size = result.automaton.num_states
    return {
        f"Automaton, {counted(size, 'state')}": result.fidelity,
        f"Best n-gram of that size (n = {result.ngram_order})": result.ngram,
        "Unigram, 1 state": result.unigram,
    }


def warnings_of(result: ProbabilisticResult) -> list[str]:
    """What a reader must know before trusting the automaton."""
    warnings, ours, unigram = [], result.fidelity.unseen, result.unigram.unseen
    if ours and unigram and ours.tvd_interval[1] >= unigram.tvd > 1e-4:
        warnings.append(
            "The automaton does not generalise: on prefixes that learning never saw, it is not "
            "clearly closer to the model than a single state is."
        )
    if result.outside > 0.5:
        warnings.append(
            f"The model gives {result.outside:.1%} of its probability to tokens outside the "
            "alphabet. The automaton describes it only when it is kept to the alphabet."
        )
    return warnings


def drawn_entry(result: ProbabilisticResult) -> ProbabilisticEntry:
    """The chosen automaton if a person can follow it, else a smaller one from the frontier."""
    chosen = next(entry for entry in result.frontier if entry.automaton == result.automaton)
    if _is_legible(chosen.automaton):
        return chosen
    most = min(chosen.automaton.num_states, result.smallest().automaton.num_states)
    smaller = [entry for entry in result.frontier if entry.automaton.num_states <= most]
    return next((e for e in reversed(smaller) if _is_legible(e.automaton)), result.frontier[0])


def _is_legible(automaton: ProbabilisticAutomaton) -> bool:
    steps = int((automaton.probabilities[:, :-1] >= _DRAWN).sum())
    return automaton.num_states <= _LEGIBLE_STATES and steps <= _LEGIBLE_STEPS


def _states(
    automaton: ProbabilisticAutomaton,
) -> list[tuple[int, Word, float, list[tuple[str, float, int]]]]:
    """Each state with a shortest word to it, its chance of ending, and its likeliest steps."""
    words: dict[int, Word] = {automaton.start: ()}
    queue, found = [automaton.start], []
    for state in queue:
        row, steps = automaton.probabilities[state], []
        for column in np.argsort(-row[:-1], kind="stable")[: np.count_nonzero(row[:-1])].tolist():
            symbol, target = automaton.alphabet[column], int(automaton.transitions[state, column])
            steps.append((symbol, float(row[column]), target))
            if target not in words:
                words[target] = (*words[state], symbol)
                queue.append(target)
        found.append((state, words[state], float(row[-1]), steps[:_LISTED_SYMBOLS]))
    return sorted(found)
