"""What there is to say and to draw about a probabilistic result, on a page or in a terminal."""

from contextlib import suppress

import numpy as np

from dfa_core import GraphvizUnavailable, ProbabilisticAutomaton, to_svg

from .._base.protocols import Word
from .._course.chart import distance_chart
from .._course.wording import counted
from .._regular.report import probabilistic_answer_of
from .records import (
    ProbabilisticAccount,
    ProbabilisticEntry,
    ProbabilisticFidelity,
    smallest_within,
)

_LEGIBLE_STATES = 20
_LEGIBLE_STEPS = 32
_DRAWN = 0.01  # what `hide_dead` keeps in a picture
_LISTED_SYMBOLS = 6


def scores_of(result: ProbabilisticAccount) -> dict[str, ProbabilisticFidelity]:
    """The automaton and its baselines, by name."""
    size = result.automaton.num_states
    return {
        f"Automaton, {counted(size, 'state')}": result.fidelity,
        f"Best n-gram of that size (n = {result.ngram_order})": result.ngram,
        "Unigram, 1 state": result.unigram,
    }


def warnings_of(result: ProbabilisticAccount) -> list[str]:
    """What a reader must know before trusting the automaton."""
    warnings, ours, unigram = [], result.fidelity.unseen, result.unigram.unseen
    if ours and unigram and ours.tvd_interval[1] >= unigram.tvd > 1e-4:
        warnings.append(
            "On prefixes that learning never saw, the automaton is not clearly closer to the "
            "model than a single state is."
        )
    if result.outside > 0.5:
        warnings.append(
            f"The model gives {result.outside:.1%} of its probability to tokens outside the "
            "alphabet. The automaton describes it only when it is kept to the alphabet."
        )
    return warnings


def drawn_entry(result: ProbabilisticAccount) -> ProbabilisticEntry:
    """The chosen automaton if a person can follow it, else a smaller one from the frontier."""
    chosen = next(entry for entry in result.frontier if entry.automaton == result.automaton)
    if _is_legible(chosen.automaton):
        return chosen
    most = min(chosen.automaton.num_states, smallest_within(result, 0.01).automaton.num_states)
    smaller = [entry for entry in result.frontier if entry.automaton.num_states <= most]
    return next((e for e in reversed(smaller) if _is_legible(e.automaton)), result.frontier[0])


def page_values(result: ProbabilisticAccount) -> dict[str, object]:
    """What the template needs beyond the result itself."""
    drawn, picture = drawn_entry(result), None
    with suppress(GraphvizUnavailable):
        picture = to_svg(drawn.automaton, hide_dead=True)
    return {
        "answer": probabilistic_answer_of(result),
        "scores": scores_of(result),
        "warnings": warnings_of(result),
        "drawn": drawn,
        "picture": picture,
        "states": _states(drawn.automaton),
        "chart": distance_chart(result.frontier),
    }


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
