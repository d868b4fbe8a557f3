"""What `extract` returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeAlias

from dfa_core import Automaton, MemoryAutomaton

from .._base.errors import require_margin
from .._base.protocols import Label, Word
from .._course.fidelity import UNMEASURED, Fidelity
from .._course.json_records import to_json
from .._course.result import FORMAT, Account
from .._course.wording import counted, spell

Extracted: TypeAlias = Automaton | MemoryAutomaton

LOPSIDED = 0.9
"""Where this share of the words has one label, one rate for all of them says little."""

# Keeps an entry that lies exactly `within` below the best, however the two rates were rounded.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class FrontierEntry:
    """The best automaton found at one size.

    Attributes:
        automaton: It is minimal, if it is finite.
        fidelity: Its agreement with the model on the test words.
        fidelity_longer: The same on the longer words, or None where there are none.
        validation: The same on the validation words. It was chosen on those, so this flatters it.
    """

    automaton: Extracted
    fidelity: Fidelity
    fidelity_longer: Fidelity | None = None
    validation: Fidelity = UNMEASURED


@dataclass(frozen=True)
class MemoryFit:
    """The best machine with counters or a stack, whether it was chosen or not.

    A word's depth is the greatest height of the stack, or size of a counter, along it. The deep
    words are made from the machine once it is learned, with equally many of each of its labels.

    Attributes:
        entry: The machine, with its fidelities.
        finite: The finite automaton that it competed with.
        by_depth: Its agreement with the model on the deep words of each depth. Past 32, an entry
            also holds the depths since the one before. It is empty for the method "passive".
        holds_to: The last depth before that agreement clearly falls, or the greatest one tested.
            It is 0 if the agreement is below 90% from the start, or if no word was tested.
        within: The agreement on the deep words up to that depth; None if there are none.
        beyond: The same on the deeper ones; None if the agreement never fell.
    """

    entry: FrontierEntry
    finite: FrontierEntry
    by_depth: Mapping[int, Fidelity]
    holds_to: int
    within: Fidelity | None
    beyond: Fidelity | None

    @property
    def automaton(self) -> Extracted:
        """A `CounterAutomaton` or a `PushdownAutomaton`."""
        return self.entry.automaton


@dataclass(frozen=True)
class HeldOut:
    """The automaton's agreement with the model on each part of the held-out words.

    Attributes:
        all: On every test word, asked or not. This is the fidelity, unless `unasked` replaces it.
        unasked: On the kept and the fresh words together.
        kept: On the test words that learning never asked.
        dropped: On those that it asked, which are dropped from `unasked` alone.
        fresh: On the words that were drawn after learning, in place of dropped ones.
        dropped_labels: The model's label for each dropped word.
        fresh_labels: The model's label for each fresh word.
        fresh_source: Where they came from, in words; None if there are none.
        longer_labels: The model's label for each longer word.
        longer_asked: Those of the longer words that learning asked.
        longer_source: Their lengths and distribution, in words; None if there are none.
    """

    all: Fidelity = UNMEASURED
    unasked: Fidelity = UNMEASURED
    kept: Fidelity = UNMEASURED
    dropped: Fidelity = UNMEASURED
    fresh: Fidelity = UNMEASURED
    dropped_labels: Mapping[Word, Label] = field(default_factory=dict, repr=False)
    fresh_labels: Mapping[Word, Label] = field(default_factory=dict, repr=False)
    fresh_source: str | None = None
    longer_labels: Mapping[Word, Label] = field(default_factory=dict, repr=False)
    longer_asked: tuple[Word, ...] = field(default=(), repr=False)
    longer_source: str | None = None

    @property
    def fresh_words(self) -> tuple[Word, ...]:
        """The fresh words."""
        return tuple(self.fresh_labels)

    @property
    def dropped_by_label(self) -> Mapping[Label, int]:
        """How many test words of each of the model's labels learning asked."""
        return dict(Counter(self.dropped_labels.values()))


@dataclass(frozen=True)
class Disagreement:
    """A word with the model's label and the other label that was expected.

    `expected` comes from the extracted automaton or, in `TargetComparison.model_errors`, from the
    target.
    """

    word: Word
    model: Label
    expected: Label


@dataclass(frozen=True)
class Contradictions:
    """The words that the model was asked, for any purpose, on which the automaton is wrong.

    Attributes:
        count: Their number. Any at all proves that the automaton is not the model.
        shortest: Up to 20 of them, shortest first.
        asked: The number of distinct words that the model labelled.
    """

    count: int
    shortest: tuple[Disagreement, ...]
    asked: int


@dataclass(frozen=True)
class TargetComparison:
    """The model and the extracted automaton beside the intended language.

    Attributes:
        target: The intended automaton, over the extraction's alphabet. It is None for a function,
            and where either automaton has memory.
        model_accuracy: C(L,T), the model's agreement with the target on all the test words.
        automaton_accuracy: C(L,A), the extracted automaton's agreement with the target.
        distinguishing_word: A shortest word on which the two automata differ; None if they are
            equivalent. Without `target` it is the shortest one found, and None proves nothing.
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


@dataclass(frozen=True, repr=False, kw_only=True)
class Result(Account):
    """An extracted automaton and the account of it.

    Attributes:
        automaton: Minimal; a DFA for Boolean or 0/1 labels or with `accept`, else a MooreMachine.
            With `memory=True` it may be a CounterAutomaton or a PushdownAutomaton.
        fidelity: C(T,A), its agreement with the model on all test words, or on the unasked ones if
            it is clearly lower there. Its `basis` says which.
        contradictions: The asked words on which it is wrong; None in a file of version 1.
        frontier: The best finite automaton at each size that beats all smaller ones on validation
            words, smallest first. It holds a finite `automaton`, and nothing above `max_states`.
        fidelity_by_length: Fidelity on the test words of each length.
        fidelity_by_class: Fidelity on the test words to which the model gives each label.
        disagreements: The test words on which the model and the automaton differ, shortest first.
        method: The method's name.
        test_labels: The model's label for every test word, spelt as the automaton's labels are.
        test_words_asked: How many of the test words learning asked.
        target: The comparison with `target`, if one was given.
        surrogate: The surrogate's own scores, if one was trained.
        fidelity_longer: The agreement on the longer words; None if there are none.
        fidelity_longer_by_class: The same for each of the model's labels.
        held_out: The agreement on each part of the test words, and the longer words.
        readable: The entry of `automaton` if that has at most 30 states, else the one that would
            be chosen under that cap.
        memory: With `memory=True`, the best machine with memory; None if no memory helped.
        definition: "guarded", or "unasked" for a file of version 1. There every fidelity, and
            `test_labels`, covers only words that learning never asked, which may flatter.
    """

    _format: ClassVar[str] = FORMAT

    automaton: Extracted
    fidelity: Fidelity
    contradictions: Contradictions | None = None
    frontier: tuple[FrontierEntry, ...]
    fidelity_by_length: Mapping[int, Fidelity]
    fidelity_by_class: Mapping[Label, Fidelity]
    disagreements: tuple[Disagreement, ...]
    method: str
    test_labels: Mapping[Word, Label]
    test_words_asked: int
    target: TargetComparison | None
    surrogate: SurrogateScores | None
    fidelity_longer: Fidelity | None = None
    fidelity_longer_by_class: Mapping[Label, Fidelity] = field(default_factory=dict)
    held_out: HeldOut = HeldOut()
    readable: FrontierEntry | None = None
    memory: MemoryFit | None = None
    definition: Literal["guarded", "unasked"] = "guarded"

    def smallest(self, within: float = 0.01) -> FrontierEntry:
        """Return the smallest frontier entry whose validation rate is `within` of the best one.

        The test words play no part, so the entry's `fidelity` stays unbiased. Without validation
        words nothing can be judged, and this is the entry of the chosen automaton.

        Raises:
            ExtractionError: `within` is not a number from 0 to 1.
        """
        require_margin(within)
        entries = list(self.frontier)
        if self.memory and self.memory.automaton == self.automaton:
            entries = sorted([*entries, self.memory.entry], key=lambda e: e.automaton.num_states)
        judged = [entry for entry in entries if entry.validation.count]
        if not judged:
            chosen = FrontierEntry(self.automaton, self.fidelity, self.fidelity_longer)
            return next((e for e in entries if e.automaton == self.automaton), chosen)
        least = max(entry.validation.rate for entry in judged) - float(within) - _ROUNDING
        return next(entry for entry in judged if entry.validation.rate >= least)

    @classmethod
    def _from_version_1(cls, members: dict[str, Any]) -> dict[str, Any]:
        def based(value: Any, basis: str) -> None:
            if isinstance(value, dict):
                for key, part in value.items():
                    based(part, "all" if key in ("target", "dropped") else basis)
                if "rate" in value:
                    value["basis"] = basis
            elif isinstance(value, list):
                for part in value:
                    based(part, basis)

        based(members, "unasked")
        fresh = set(map(tuple, members["held_out"]["fresh_words"]))
        members["held_out"] |= {
            "all": to_json(UNMEASURED),
            "unasked": members["fidelity"],
            "fresh_labels": [pair for pair in members["test_labels"] if tuple(pair[0]) in fresh],
            "longer_asked": [],
        }
        members |= {"contradictions": None, "memory": None, "fidelity_longer_by_class": []}
        return members | {"definition": "unasked"}

    def __repr__(self) -> str:
        parts = [
            f"{type(self.automaton).__name__} of {counted(self.automaton.num_states, 'state')}",
            f"fidelity {_with_labels(self.fidelity, self.fidelity_by_class)}",
        ]
        if longer := self.fidelity_longer:
            parts.append(f"on longer words {_with_labels(longer, self.fidelity_longer_by_class)}")
        if (wrong := self.contradictions) and wrong.count:
            first = spell(wrong.shortest[0].word, self.automaton.alphabet)
            parts.append(f"wrong on {counted(wrong.count, 'asked word')} such as {first:.60}")
        return f"<Result: {', '.join(parts)}, {self._ending()}>"


def _with_labels(fidelity: Fidelity, by_class: Mapping[Label, Fidelity]) -> str:
    if not (fidelity.majority >= LOPSIDED and by_class):
        return str(fidelity)
    rates = ", ".join(f"{label!r}: {f.rate:.4f} of {f.count:,}" for label, f in by_class.items())
    return f"{fidelity} but mostly of one label ({rates})"
