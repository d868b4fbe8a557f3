"""`verify`: search for the shortest word on which a model breaks its specification.

Several searches share one budget. Whatever one finds is shrunk at once, and the later ones try only
words that are shorter still. The learner's search is Khmelnitsky et al.'s (2020).
"""

import heapq
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import compress, islice, product
from typing import get_args

import numpy as np

from dfa_core import DFA, Automaton, MemoryAutomaton, MooreMachine

from .._base.codes import Code, Codec, random_codes, shortlex
from .._base.errors import ExtractionError, require_count
from .._base.hypothesis import Hypothesis
from .._base.labels import LabelTable
from .._base.protocols import Label, Model
from .._course import shares
from .._course.extraction import Extraction, checked_budget
from .._course.fidelity import numbered
from .._course.result import StopReason
from .._course.split import Words, given_words
from .._regular.checks.listed_words import GivenWords
from .._regular.checks.suite import first_failures
from .._regular.checks.w_method import RandomWp
from .._regular.learners.active import hypotheses
from .._regular.result import Disagreement
from .._regular.target import Target, differences_between, labelling, resolve_target
from .._regular.teacher import Check, Search, Teacher
from .._regular.variations import Pump, grouped, in_turn
from .._teacher.budget import BudgetSpent, Progress
from .._teacher.oracle import Oracle
from .suspects import Suspects
from .verdict import Family, Relation, Verdict

_USUAL_QUERIES = 200_000
_USUAL_LENGTH = 128
_FIRST_BATCH, _LARGEST_BATCH = 32, 1024
# A stream that repeats itself, or has only words that need no query, ends after so many batches.
_IDLE_BATCHES = 12
_MOST_SHRINKING = 2000
_MOST_STATES = 2000
_LISTED = 20
_FAMILIES, _PUMPS_DRAWN, _PUMPS_ASKED, _MOST_REPEATS = 3, 3000, 200, 100


def verify(
    model: Model,
    specification: str | Automaton | MemoryAutomaton | Model,
    alphabet: Iterable[str],
    *,
    relation: Relation = "equal",
    words: Words | None = None,
    max_length: int | None = None,
    accept: Label = None,
    max_queries: int | None = None,
    time_limit: float | None = 60.0,
    seed: int = 0,
    cache: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Verdict:
    """Search for the shortest words on which a model departs from a specification.

    When a budget runs out, or on Ctrl-C, the verdict holds what was found so far. The arguments
    that are not listed are those of `extract`.

    Args:
        specification: A regex, an automaton that labels words, or a function like `model`. A
            function is asked many more words than the model is, and these are not counted.
        relation: "equal" if the labels must be the same; "subset" if every word that the model
            accepts must be in the specification; "superset" if the model must accept all of it.
        words: Typical words. They are checked, and edited into others.
        max_length: The most symbols of a word. By default 128, or twice the longest of `words`.
        max_queries: The most words to ask the model. By default 200,000.

    Raises:
        ExtractionError: A setting is invalid, the two can never agree, or the model fails. Its
            `result` holds the verdict so far.
        KeyboardInterrupt: Ctrl-C came before the model's first answer.
    """
    queries = _USUAL_QUERIES if max_queries is None else max_queries
    budget, codec = checked_budget(None, queries, time_limit, seed, progress), Codec(alphabet)
    if relation not in get_args(Relation):
        raise ExtractionError(f"relation must be one of {get_args(Relation)}, not {relation!r}.")
    oracle = Oracle(model, codec, budget, LabelTable(codec, accept))
    oracle.all_scored = True  # A verdict of no errors rests on every answer.
    target = resolve_target(specification, codec.alphabet, "specification")
    if max_length is not None:
        require_count("max_length", max_length, 0)
        oracle.longest = max_length if oracle.longest is None else min(oracle.longest, max_length)
    notes: list[str] = []
    given = [] if words is None else shortlex(given_words(oracle, words, "words", notes))
    if max_length is None:
        usual = max(_USUAL_LENGTH, 2 * len(given[-1]) if given else 0)
        oracle.longest = usual if oracle.longest is None else min(oracle.longest, usual)
    rng = np.random.default_rng(seed)
    return _Verification(oracle, target, relation, given, notes, rng).run(cache)


class _Verification(Extraction[Verdict]):
    def __init__(
        self,
        oracle: Oracle,
        target: Target,
        relation: Relation,
        given: list[Code],
        notes: list[str],
        rng: np.random.Generator,
    ) -> None:
        super().__init__(oracle)
        self._oracle, self._target, self._relation = oracle, target, relation
        self._given, self._notes, self._rng = given, notes, rng
        self._max_length = oracle.longest or 0
        self._suspects = Suspects(self._truth, oracle.codec, rng)
        self._errors: dict[Code, Disagreement] = {}
        self._shortest: Code | None = None
        self._shrunk: set[Code] = set()
        self._judged, self._complete = 0, -1
        self._sampled = Counter[Label]()
        self._families: list[Family] = []
        self._searches: dict[str, tuple[int, int]] = {}
        self._checked = False

    @property
    def _answered(self) -> bool:
        return self._checked

    def _truth(self, codes: list[Code]) -> Sequence[Label]:
        words = self._oracle.codec.decode(codes)
        return labelling(self._oracle, self._target, "specification")(words)

    def _longest(self) -> int:
        """The length of the longest word that is still of interest."""
        return self._max_length if self._shortest is None else len(self._shortest) - 1

    def _learn(self) -> StopReason:
        oracle, suspects, longest = self._oracle, self._suspects, self._longest
        self._check_labels()
        teacher = Teacher(oracle, [], self._rng)
        searches: dict[str, Callable[[], None]] = {
            "short words": self._exhaust,
            "given words": lambda: self._try(suspects.keep(self._given)),
            "sampling": self._sample,
            "transitions": lambda: self._try(self._guided().transitions(teacher)),
            "pumped words": lambda: self._try(suspects.pumped(longest)),
            "walks": lambda: self._try(suspects.walks(longest)),
            "edits and splices": lambda: self._try(suspects.neighbours(longest)),
            "near errors": self._wander,
            "learning": self._learn_model,
            "families": self._find_families,
            "more short words": self._exhaust,
        }
        for name, search in searches.items():
            if self._complete < longest() or name == "families":
                with self._stage(name):
                    search()
                with self._stage("shrinking"):
                    self._shrink()
        oracle.labels.require_accept()
        return "converged" if self._complete >= longest() else self._budget.spent or "converged"

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        """Run a search on its share, and judge all that it asked, however it ends."""
        budget, before = self._budget, (len(self._oracle.answers), len(self._errors))
        try:
            budget.report(stage=name)
            with suppress(BudgetSpent), budget.share(**shares.SEARCHES[name]):
                yield
        finally:
            self._judge()
            asked, wrong = self._searches.get(name, (0, 0))
            if asked := asked + len(self._oracle.answers) - before[0]:
                self._searches[name] = asked, wrong + len(self._errors) - before[1]

    def _check_labels(self) -> None:
        """Raise, before the budget is spent, if the model is random or the two cannot agree."""
        oracle, labels = self._oracle, self._oracle.labels
        lengths = self._rng.integers(min(self._max_length, 12) + 1, size=2 * _FIRST_BATCH)
        codes = list(dict.fromkeys(random_codes(self._rng, len(oracle.codec.letters), lengths)))
        with self._budget.share(**shares.TEST_WORDS):
            oracle.check_repeatable(codes)
        oracle.ask(list(oracle.held))
        labels.require_accept(early=True)
        truth = self._truth(codes)
        if self._relation != "equal" and not (labels.binary and set(truth) <= {False, True}):
            raise ExtractionError(
                f"relation={self._relation!r} needs acceptance, but there are labels such as "
                f"{[*labels.seen, *dict.fromkeys(truth)][:6]}. Name the accepting one with accept=."
            )
        self._checked = True
        self._judge()

    def _can_err(self, expected: Label) -> bool:
        return self._relation == "equal" or bool(expected) == (self._relation == "superset")

    def _judge(self) -> None:
        """Hold every new answer against the specification, whichever search asked for it."""
        oracle = self._oracle
        codes = list(islice(reversed(oracle.answers), len(oracle.answers) - self._judged))
        found, truth = oracle.labels.names(oracle.ask(codes)), self._truth(codes)
        for code, given, expected in zip(codes, found, truth, strict=True):
            if given != expected and self._can_err(expected):
                self._errors[code] = Disagreement(oracle.codec.decode([code])[0], given, expected)
                if self._shortest is None or len(code) < len(self._shortest):
                    self._shortest = code
        self._judged += len(codes)

    def _ask(self, codes: list[Code]) -> list[Code]:
        """Return the errors among these words. Under an inclusion, many need no query."""
        if self._relation != "equal":
            codes = list(compress(codes, map(self._can_err, self._truth(codes))))
        self._budget.tick()
        self._oracle.ask(codes)
        self._judge()
        return [code for code in codes if code in self._errors]

    def _batches(self, codes: Iterable[Code]) -> Iterator[list[Code]]:
        stream, size = iter(codes), _FIRST_BATCH
        while batch := list(islice(stream, max(1, int(min(size, self._budget.queries_left))))):
            yield batch
            size = min(2 * size, _LARGEST_BATCH)

    def _try(self, codes: Iterable[Code]) -> None:
        idle, oracle = 0, self._oracle
        for batch in self._batches(codes):
            asked = len(oracle.answers)
            if self._ask([code for code in batch if len(code) <= self._longest()]):
                self._shrink()
            idle = (idle + 1) * (len(oracle.answers) - asked < len(batch) / 20)
            if self._complete >= self._longest() or (
                idle > _IDLE_BATCHES and codes is not self._given
            ):
                return

    def _exhaust(self) -> None:
        """Go on through all words in order, and begin no length that the queries cannot finish."""
        letters, free = self._oracle.codec.letters, self._relation != "equal"
        while (length := self._complete + 1) <= self._longest():
            known = sum(len(code) == length for code in self._oracle.answers)
            if len(letters) ** length - known > self._budget.queries_left * (1 + 4 * free):
                raise BudgetSpent("queries")
            for batch in self._batches(map("".join, product(letters, repeat=length))):
                self._ask(self._suspects.keep(batch))
            self._complete = length

    def _sample(self) -> None:
        """Draws are independent and keep their repeats, or they would bound nothing."""
        width, draws = len(self._oracle.codec.letters), int(self._budget.queries_left)
        for batch in self._batches([""] * draws):
            lengths = self._rng.integers(self._max_length + 1, size=len(batch))
            if self._ask(codes := random_codes(self._rng, width, lengths)) or self._errors:
                return
            self._sampled.update(self._truth(codes))

    def _guided(self) -> Suspects:
        target, suspects = self._target, self._suspects
        if isinstance(target, DFA | MooreMachine):
            small = self._oracle.labels.comparable(target, "specification").minimize()
            suspects.guide = Hypothesis(small.transitions.astype(np.intp), *numbered(small.labels))
        else:
            with self._budget.share(**shares.LEARNING_THE_SPECIFICATION):
                suspects.learn_guide(self._budget, self._max_length)
        return suspects

    def _shrink(self) -> None:
        """Take the first shorter error, again and again. Only the last round costs much."""
        while (code := self._shortest) and code not in self._shrunk:
            if self._complete < len(code) - 1:
                shorter = [c for c in self._suspects.shrunk(code) if len(c) > self._complete]
                any(map(self._ask, self._batches(shorter[:_MOST_SHRINKING])))
            self._shrunk.add(code)

    def _wander(self) -> None:
        """A network's errors lie in patches, and a neighbour may shrink where an error cannot."""
        vary, answers = self._suspects.vary, self._oracle.answers

        def wanted(code: Code) -> bool:
            return len(code) <= self._longest() + 2 and code not in answers

        while self._errors and self._complete < self._longest():
            near = heapq.nsmallest(_LISTED, reversed(self._errors), key=len)
            codes = vary.balanced([near], self._truth, 8 * _FIRST_BATCH, wanted)
            if len(codes) < _FIRST_BATCH:
                return
            self._ask(codes)

    def _learn_model(self) -> None:
        """Where a hypothesis and the specification differ, either the model errs or it learns."""
        oracle = self._oracle
        known = list(in_turn(self._suspects.parents(self._max_length)))
        words = [*shortlex(self._errors)[:_LISTED], *oracle.labelled(known).codes]
        checks: list[Check] = [self, GivenWords(prefixes=False), RandomWp()]
        for hypothesis in hypotheses(Teacher(oracle, words, self._rng), "kv", checks):
            self._judge()
            if hypothesis.num_states > _MOST_STATES or self._complete >= self._longest():
                return

    def _start(self, teacher: Teacher) -> Search:
        """The equivalence check that tries the shortest words on which the two differ."""
        oracle, guide = self._oracle, self._suspects.guide.minimal
        outputs = self._truth(guide.access)
        ours = MooreMachine(oracle.codec.alphabet, guide.transitions, outputs)

        def search(hypothesis: Hypothesis) -> list[Code]:
            differences = differences_between(oracle.labels.automaton(hypothesis), ours)
            short = (
                code
                for code in islice(differences, 8 * _FIRST_BATCH)
                if len(code) <= self._longest()
            )
            return first_failures(teacher, hypothesis, short)

        return search

    def _find_families(self) -> None:
        vary, covered, plain = self._suspects.vary, set[Code](), math.inf
        for code in filter(None, shortlex(self._errors)[: 2 * _FAMILIES]):
            if code in covered or len(self._families) == _FAMILIES:
                continue
            drawn = (vary.pump(code) for _ in range(_PUMPS_DRAWN))
            pumps = sorted({_normal(pump): None for pump in drawn}, key=_complexity)
            pumps = [(pump, n) for pump, n in pumps if n + 2 <= pump.most(self._max_length)]
            own, *labels = self._truth([code, *(pump.word(n + 2) for pump, n in pumps)])
            alike = grouped(pumps, (label == own for label in labels))
            pumps = sorted(islice(in_turn(alike), _PUMPS_ASKED), key=_complexity)
            for more in 1, 2:
                wrong = set(self._ask([pump.word(n + more) for pump, n in pumps]))
                pumps = [(pump, n) for pump, n in pumps if pump.word(n + more) in wrong]
            # A long word has many involved families, which would only bury a plain one.
            if pumps and (size := _complexity(pumps[0])[0]) <= plain:
                plain = min(plain, 2 * size)
                covered.update(self._follow(*pumps[0]))

    def _follow(self, pump: Pump, start: int) -> list[Code]:
        """Record the run of errors around this number of repeats, and return its words."""
        most = min(pump.most(self._max_length), start + _MOST_REPEATS)
        codes = [pump.word(n) for n in range(most + 1)]
        wrong = set(self._ask(codes))
        right = [n for n, code in enumerate(codes) if code not in wrong]
        first = max((n + 1 for n in right if n < start), default=0)
        last = min((n - 1 for n in right if n > start), default=most)
        parts = tuple(self._oracle.codec.decode(pump.parts))
        self._families.append(Family(parts, first, last, open=last == most))
        return codes[first : last + 1]

    def _score(self, reason: StopReason) -> Verdict:
        oracle, listed = self._oracle, shortlex(self._errors)
        if reason != "failed":
            listed = self._confirmed(listed)
        draws = self._sampled.total()
        if self._errors and not listed:
            raise ExtractionError(
                "The model gave wrong labels that it did not repeat when it was asked again. Turn "
                "off dropout and sampling, and convert a bf16 model with model.float()."
            )
        return Verdict(
            stop_reason=reason,
            test_source=f"words of uniform symbols and a uniform length up to {self._max_length}",
            notes=(*self._notes, *(() if listed else self._doubts())),
            alphabet=oracle.codec.alphabet,
            relation=self._relation,
            counterexamples=tuple(self._errors[code] for code in listed[:_LISTED]),
            families=tuple(self._families),
            exhaustive_length=self._complete,
            bound=None if listed else 1 - 0.05 ** (1 / draws) if draws else 1.0,
            sampled=dict(self._sampled),
            max_length=self._max_length,
            searches=self._searches,
        )

    def _doubts(self) -> Iterator[str]:
        """Say what makes a verdict of no errors worth less than it seems."""
        oracle = self._oracle
        if len(seen := oracle.labels.seen) == 1 and self._relation == "equal":
            yield f"The model gave the label {seen[0]!r} to every word that was asked."
        if len(self._suspects.parents(self._max_length)) < 2:
            yield "No word of a second label of the specification was found. Give some as words."
        unasked = [code for code in self._given if code not in oracle.answers]
        if count := sum(map(self._can_err, self._truth(unasked))):
            yield f"The budget left {count:,} of the given words unchecked."

    def _confirmed(self, codes: list[Code]) -> list[Code]:
        """Return the first errors that the live model repeats, even where a cache is trusted."""
        kept: list[Code] = []
        for first in range(0, min(len(codes), 5 * _LISTED), _LISTED):
            some = codes[first : first + _LISTED]
            kept += compress(some, self._oracle.repeated(some))
            if len(kept) >= _LISTED:
                break
        return kept


def _normal(pump: Pump) -> tuple[Pump, int]:
    """Count the copies next to each repeated part as repeats, and return the word's own number."""
    parts, copies = list(pump.parts), []
    for place in range(1, len(parts), 2):
        part, number = parts[place], 1
        while parts[place - 1].endswith(part):
            parts[place - 1], number = parts[place - 1].removesuffix(part), number + 1
        while parts[place + 1].startswith(part):
            parts[place + 1], number = parts[place + 1].removeprefix(part), number + 1
        copies.append(number)
    for place, number in zip(range(1, len(parts), 2), copies, strict=True):
        parts[place + 1] = parts[place] * (number - min(copies)) + parts[place + 1]
    return Pump(tuple(parts)), min(copies)


def _complexity(pumped: tuple[Pump, int]) -> tuple[int, int]:
    parts = pumped[0].parts
    return sum(map(len, parts)) + len(parts), sum(map(len, parts[1::2]))
