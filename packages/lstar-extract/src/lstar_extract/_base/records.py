"""What an extraction returns. Every rate in it is measured on the held-out test words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from dfa_core import Automaton

from .fidelity import Fidelity
from .protocols import Label, Word

StopReason: TypeAlias = Literal["converged", "time", "queries", "interrupted"]


@dataclass(frozen=True)
class FrontierEntry:
    """The best automaton found at one size, chosen on validation words, and its test fidelity."""

    automaton: Automaton
    fidelity: Fidelity


@dataclass(frozen=True)
class Disagreement:
    """A word with the model's label and the other label that was expected.

    `expected` comes from the extracted automaton in `Result.disagreements`, and from the target
    in `TargetComparison.model_errors`.
    """

    word: Word
    model: Label
    expected: Label


@dataclass(frozen=True)
class TargetComparison:
    """The model and the extracted automaton beside the intended language.

    Attributes:
        target: The intended automaton, over the extraction's alphabet.
        model_accuracy: C(L,T), the model's agreement with the target.
        automaton_accuracy: C(L,A), the extracted automaton's agreement with the target.
        distinguishing_word: A shortest word on which the two automata differ; None if they are
            equivalent.
        model_errors: The shortest words found that the model gets wrong, each confirmed on it.
        exhaustive_length: The model was asked every word of up to this length, so no shorter
            error is missing; -1 if the budget allowed none.
    """

    target: Automaton
    model_accuracy: Fidelity
    automaton_accuracy: Fidelity
    distinguishing_word: Word | None
    model_errors: tuple[Disagreement, ...]
    exhaustive_length: int


@dataclass(frozen=True)
class SurrogateScores:
    """How the surrogate D stands between the model T and the automaton A.

    Attributes:
        model_agreement: C(T,D).
        automaton_agreement: C(D,A).
        diff1: The mean L1 distance between T's representation and D's.
        diff2: The same with the L2 distance.
    """

    model_agreement: Fidelity
    automaton_agreement: Fidelity
    diff1: float
    diff2: float


@dataclass(frozen=True, repr=False)
class Account:
    """An extracted automaton and the account of it.

    Attributes:
        automaton: Minimal; a DFA for Boolean or 0/1 labels or with `accept`, else a MooreMachine.
        fidelity: C(T,A), its agreement with the model on the test words.
        frontier: The best automaton at each size that beats all smaller ones on validation words,
            smallest first. It holds `automaton`, and nothing above `max_states`.
        fidelity_by_length: Fidelity on the test words of each length.
        fidelity_by_class: Fidelity on the test words to which the model gives each label.
        disagreements: The test words on which the model and the automaton differ, shortest first.
        stop_reason: "converged" if the method ran to its end, else "time", "queries" or
            "interrupted".
        method: The method's name.
        queries: The words sent to the model, for any purpose.
        model_calls: The batches that they were sent in.
        seconds: The time taken in all.
        test_source: Where the test words came from, in words.
        test_labels: The model's label for each test word, spelt as the automaton's labels are.
        test_words_asked: How many test words the learner happened to ask about anyway.
        notes: Whatever else qualifies the result, such as words left out, as sentences.
        target: The comparison with `target`, if one was given.
        surrogate: The surrogate's own scores, if one was trained.
    """

    automaton: Automaton
    fidelity: Fidelity
    frontier: tuple[FrontierEntry, ...]
    fidelity_by_length: Mapping[int, Fidelity]
    fidelity_by_class: Mapping[Label, Fidelity]
    disagreements: tuple[Disagreement, ...]
    stop_reason: StopReason
    method: str
    queries: int
    model_calls: int
    seconds: float
    test_source: str
    test_labels: Mapping[Word, Label]
    test_words_asked: int
    notes: tuple[str, ...]
    target: TargetComparison | None
    surrogate: SurrogateScores | None
