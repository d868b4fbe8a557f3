"""Comparing the model and the extracted automaton with the intended language, after learning."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeAlias

import numpy as np

from dfa_core import DFA, Automaton, AutomatonError, MemoryAutomaton, MooreMachine

from .._base.codes import Code, shortlex
from .._base.errors import ExtractionError
from .._base.labels import plain_label
from .._base.protocols import Label, Model, Word
from .._base.sample import Sample
from .._course.fidelity import agreement
from .._course.shares import SUSPECTED_ERRORS
from .._teacher.budget import BudgetSpent
from .._teacher.model_calls import as_labels
from .._teacher.oracle import Oracle
from .checks.listed_words import depth_within, words_up_to
from .result import Disagreement, Extracted, TargetComparison

_ERRORS_LISTED = 20
_SHORT_WORDS = 4096
_SUSPECTS = 500
_PAIRS_VISITED = 20_000
_ANSWERS_REREAD = 20_000

Target: TypeAlias = Automaton | Model
_Labelling: TypeAlias = Callable[[list[Word]], Sequence[Label]]


def resolve_target(target: object, alphabet: Sequence[str], name: str = "target") -> Target:
    """Return a regex or a finite automaton as one over the alphabet, and else a function."""
    if isinstance(target, str):
        try:
            return DFA.from_regex(target, alphabet=alphabet)
        except AutomatonError as error:
            raise ExtractionError(f"The {name} {target!r} cannot be used. {error}") from error
    if isinstance(target, MemoryAutomaton):
        if missing := [symbol for symbol in alphabet if symbol not in target.alphabet]:
            raise ExtractionError(f"The {name} cannot read {missing[0]!r}. Give it every symbol.")
        return target.outputs
    if not isinstance(target, DFA | MooreMachine):
        if callable(target):
            return target
        raise ExtractionError(
            f"{name} must be a regex, an automaton that labels words or a function, not "
            f"{target!r:.80}. Open a file with dfa_core.load first."
        )
    if not set(target.alphabet) & set(alphabet):
        raise ExtractionError(
            f"The {name}'s alphabet {target.alphabet} shares no symbol with {tuple(alphabet)}. "
            "Give one over the same symbols."
        )
    return target.with_alphabet(alphabet)


def require_comparable(oracle: Oracle, target: Target | None) -> None:
    """Raise, before the budget is spent, if the target can never agree with the model."""
    if target is not None:
        labelling(oracle, target)(oracle.codec.decode(["", *islice(oracle.held, _SUSPECTS)]))


def compare_with_target(
    oracle: Oracle, target: Target, automaton: Extracted, test: Sample
) -> TargetComparison:
    """Spend what is left of the budget on finding the model's shortest errors."""
    codec, labels = oracle.codec, oracle.labels
    depth, complete = oracle.reachable(depth_within(len(codec.letters), _SHORT_WORDS)), -1
    answered = oracle.labelled(list(islice(oracle.answers, _ANSWERS_REREAD)))
    truth = labelling(oracle, target)
    if isinstance(target, DFA | MooreMachine) and not isinstance(automaton, MemoryAutomaton):
        exact: Automaton | None = (intended := labels.comparable(target, "target"))
        differences = list(islice(differences_between(automaton, intended), _SUSPECTS))
        distinguishing = automaton.distinguishing_word(intended)
    else:
        exact = None
        tried = shortlex({*words_up_to(codec.letters, depth), *test.codes, *answered.codes})
        words = codec.decode(tried)
        pairs = zip(tried, automaton.outputs(words), truth(words), strict=True)
        differences = [code for code, one, other in pairs if one != other][:_SUSPECTS]
        distinguishing = next(iter(codec.decode(differences[:1])), None)
    errors = _errors(oracle, truth, test) | _errors(oracle, truth, answered)

    def search() -> None:
        nonlocal complete
        # Where the automaton differs from the target, the model probably does too.
        with oracle.budget.share(**SUSPECTED_ERRORS):
            errors.update(_errors(oracle, truth, oracle.label(oracle.within_reach(differences))))
        short = words_up_to(codec.letters, depth)
        for length in range(depth + 1):
            codes = list(islice(short, len(codec.letters) ** length))
            errors.update(_errors(oracle, truth, Sample(codes, oracle.ask(codes))))
            complete = length

    # Learning is over, so Ctrl-C only cuts this search short.
    with suppress(BudgetSpent, KeyboardInterrupt):
        oracle.attempt(search, "words in the search for its errors")
    listed = shortlex(errors)[:_ERRORS_LISTED]
    oracle.confirm(listed)
    words = codec.decode(test.codes)
    return TargetComparison(
        target=exact,
        model_accuracy=agreement(truth(words), labels.names(test.labels)),
        automaton_accuracy=agreement(truth(words), automaton.outputs(words)),
        distinguishing_word=distinguishing,
        model_errors=tuple(errors[code] for code in listed),
        exhaustive_length=complete,
    )


def labelling(oracle: Oracle, target: Target, name: str = "target") -> _Labelling:
    """Return the target as a function whose labels are checked, and spelt as the model's are."""
    if isinstance(target, DFA | MooreMachine):
        return oracle.labels.comparable(target, name).outputs

    def label(words: list[Word]) -> list[Label]:
        try:
            answer = as_labels(target(words), len(words)) if words else []
            return oracle.labels.comparable_labels(list(map(plain_label, answer, words)))
        except Exception as error:
            raise ExtractionError(
                f"The {name} must be a function like the model, from a list of words to one label "
                f"for each. It failed with {type(error).__name__}: {error}"
            ) from error

    return label


def _errors(oracle: Oracle, truth: _Labelling, sample: Sample) -> dict[Code, Disagreement]:
    words = oracle.codec.decode(sample.codes)
    rows = zip(sample.codes, words, oracle.labels.names(sample.labels), truth(words), strict=True)
    wrong = (row for row in rows if row[2] != row[3])
    shortest = heapq.nsmallest(_ERRORS_LISTED, wrong, key=lambda row: (len(row[0]), row[0]))
    return {code: Disagreement(word, given, right) for code, word, given, right in shortest}


def differences_between(first: Automaton, second: Automaton) -> Iterator[Code]:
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
