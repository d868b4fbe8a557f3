"""What an extraction returns. A fidelity in it is measured on words that learning never used."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from dfa_core import Automaton

from .._base.protocols import Label, Word
from .._course.fidelity import UNMEASURED, Fidelity

StopReason: TypeAlias = Literal["converged", "time", "queries", "interrupted", "failed"]

READABLE_STATES = 30


@dataclass(frozen=True)
class FrontierEntry:
    """The best automaton found at one size.

    Attributes:
        automaton: It is minimal.
        fidelity: Its agreement with the model on the test words.
        fidelity_longer: The same on the longer words, or None where there are none.
        validation: The same on the validation words. It was chosen on those, so this flatters it.
    """

    automaton: Automaton
    fidelity: Fidelity
    fidelity_longer: Fidelity | None = None
    validation: Fidelity = UNMEASURED


@dataclass(frozen=True)
class HeldOut:
    """What became of the test words. Fidelity is measured on the kept and the fresh ones.

    Attributes:
        kept: The automaton's agreement with the model on test words that learning never asked.
        dropped: The same on those that it asked. They flatter the automaton, so they left the set.
        fresh: The same on words that were drawn after learning, in place of dropped ones.
        dropped_labels: The model's label for each dropped word.
        fresh_words: The fresh words. Their labels are in `Result.test_labels`.
        fresh_source: Where they came from, in words; None if there are none.
        longer_labels: The model's label for each longer word.
        longer_source: Their lengths and distribution, in words; None if there are none.
    """

    kept: Fidelity = UNMEASURED
    dropped: Fidelity = UNMEASURED
    fresh: Fidelity = UNMEASURED
    dropped_labels: Mapping[Word, Label] = field(default_factory=dict, repr=False)
    fresh_words: tuple[Word, ...] = field(default=(), repr=False)
    fresh_source: str | None = None
    longer_labels: Mapping[Word, Label] = field(default_factory=dict, repr=False)
    longer_source: str | None = None

    @property
    def dropped_by_label(self) -> Mapping[Label, int]:
        """How many test words of each of the model's labels were dropped."""
        return dict(Counter(self.dropped_labels.values()))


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
        target: The intended automaton, over the extraction's alphabet; None for a function.
        model_accuracy: C(L,T), the model's agreement with the target on all the words that were
            set aside for testing, dropped or not.
        automaton_accuracy: C(L,A), the extracted automaton's agreement with the target.
        distinguishing_word: A shortest word on which the two automata differ; None if they are
            equivalent. For a function it is the shortest one found, and None proves nothing.
        model_errors: The shortest words found that the model gets wrong, each confirmed on it.
        exhaustive_length: The model was asked every word of up to this length, so no shorter
            error is missing; -1 if the budget allowed none.
    """

    target: Automaton | None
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
    """The fields of a `Result`, which describes them."""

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
    fidelity_longer: Fidelity | None = None
    held_out: HeldOut = HeldOut()
    readable: FrontierEntry | None = None
    queries_sent: int = 0
