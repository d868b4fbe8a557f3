"""Comparing the model and the extracted automaton with the intended language, after learning."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from dfa_core import DFA, Automaton, AutomatonError, MooreMachine

from .._base.codes import Code, shortlex
from .._base.errors import ExtractionError
from .._base.fidelity import agreement
from .._base.records import Disagreement, TargetComparison
from .._base.sample import Sample
from .._checks.exhaustive import depth_within, words_up_to
from .._teacher.budget import BudgetSpent
from .._teacher.oracle import Oracle

_ERRORS_LISTED = 20
_SHORT_WORDS = 4096
_SUSPECTS = 500
_PAIRS_VISITED = 20_000
_ANSWERS_REREAD = 20_000


def resolve_target(target: object, alphabet: Sequence[str]) -> Automaton:
    """Return a regex or an automaton as an automaton over the extraction's alphabet."""
    if isinstance(target, str):
        try:
            return DFA.from_regex(target, alphabet=alphabet)
        except AutomatonError as error:
            raise ExtractionError(f"The target {target!r} cannot be used. {error}") from error
    if not isinstance(target, DFA | MooreMachine):
        raise ExtractionError(
            f"target must be a regex, a DFA or a MooreMachine, not {target!r}. Open a file with "
            "dfa_core.load first."
        )
    if not set(target.alphabet) & set(alphabet):
        raise ExtractionError(
            f"The target's alphabet {target.alphabet} shares no symbol with {tuple(alphabet)}. "
            "Give a target over the same symbols."
        )
    return target.with_alphabet(alphabet)


def compare(
    oracle: Oracle, target: Automaton, automaton: Automaton, test: Sample
) -> TargetComparison:
    """Spend what is left of the budget on finding the model's shortest errors."""
    codec, labels = oracle.codec, oracle.labels
    errors = _errors(oracle, target, test)
    errors |= _errors(
        oracle, target, oracle.labelled(list(islice(oracle.answers, _ANSWERS_REREAD)))
    )
    depth, complete = oracle.reachable(depth_within(len(codec.letters), _SHORT_WORDS)), -1
    short = words_up_to(codec.letters, depth)
    # Learning is over, so Ctrl-C only cuts this search short.
    with suppress(BudgetSpent, KeyboardInterrupt):
        # Where the automaton differs from the target, the model probably does too.
        suspects = oracle.within_reach(list(islice(_differences(automaton, target), _SUSPECTS)))
        with oracle.budget.share(time=0.5, queries=0.5):
            errors |= _errors(oracle, target, oracle.label(suspects))
        for length in range(depth + 1):
            codes = list(islice(short, len(codec.letters) ** length))
            errors |= _errors(oracle, target, Sample(codes, oracle.ask(codes)))
            complete = length
    words = codec.decode(test.codes)
    truth = target.outputs(words)
    return TargetComparison(
        target=target,
        model_accuracy=agreement(truth, labels.names(test.labels)),
        automaton_accuracy=agreement(truth, automaton.outputs(words)),
        distinguishing_word=automaton.distinguishing_word(target),
        model_errors=tuple(errors[code] for code in shortlex(errors)[:_ERRORS_LISTED]),
        exhaustive_length=complete,
    )


def _errors(oracle: Oracle, target: Automaton, sample: Sample) -> dict[Code, Disagreement]:
    words = oracle.codec.decode(sample.codes)
    rows = zip(
        sample.codes, words, oracle.labels.names(sample.labels), target.outputs(words), strict=True
    )
    wrong = (row for row in rows if row[2] != row[3])
    shortest = heapq.nsmallest(_ERRORS_LISTED, wrong, key=lambda row: (len(row[0]), row[0]))
    return {code: Disagreement(word, given, truth) for code, word, given, truth in shortest}


def _differences(first: Automaton, second: Automaton) -> Iterator[Code]:
    """Yield words on which two automata differ, in shortlex order, a few for each state pair."""
    queue, visits = [("", first.start, second.start)], dict[tuple[int, int], int]()
    for code, one, two in islice(queue, _PAIRS_VISITED):
        if first.labels[one] != second.labels[two]:
            yield code
        successors = np.column_stack([first.transitions[one], second.transitions[two]]).tolist()
        for symbol, (left, right) in enumerate(successors):
            visits[left, right] = visits.get((left, right), 0) + 1
            if visits[left, right] <= _ERRORS_LISTED and len(queue) < _PAIRS_VISITED:
                queue.append((code + chr(symbol), left, right))
