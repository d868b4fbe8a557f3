"""The frontier of size against validation errors, and the choice of one automaton from it."""

import math
from dataclasses import dataclass

import numpy as np

from .._base.hypothesis import Hypothesis
from .._base.sample import Sample
from .._teacher.budget import Budget

# Minimising a larger hypothesis is put off until it has earned a place on the frontier.
_ALWAYS_MINIMIZED = 64


@dataclass(frozen=True)
class _Entry:
    hypothesis: Hypothesis
    errors: tuple[int, int]
    """On the validation words, and, to break ties, on the training words."""

    def covers(self, other: "_Entry") -> bool:
        smaller = self.hypothesis.num_states <= other.hypothesis.num_states
        return smaller and self.errors <= other.errors


class Frontier:
    """Keeps each automaton that is offered unless one that is no larger does as well."""

    def __init__(self, validation: Sample, training: Sample, budget: Budget) -> None:
        self._validation = validation
        self._training = training
        self._budget = budget
        self._entries: list[_Entry] = []
        self._exact: Hypothesis | None = None

    def offer(self, hypothesis: Hypothesis) -> bool:
        """Return whether the hypothesis gets every validation and training word right."""
        if hypothesis.num_states <= _ALWAYS_MINIMIZED:
            hypothesis = hypothesis.minimal
        errors = (
            int(self._validation.wrong(hypothesis).sum()),
            int(self._training.wrong(hypothesis).sum()),
        )
        if not any(old.covers(_Entry(hypothesis, errors)) for old in self._entries):
            if hypothesis.num_states > _ALWAYS_MINIMIZED:
                hypothesis = hypothesis.minimal
            new = _Entry(hypothesis, errors)
            entries = [new, *(old for old in self._entries if not new.covers(old))]
            # One assignment, so that Ctrl-C finds the frontier whole.
            self._entries = sorted(entries, key=lambda entry: entry.hypothesis.num_states)
        self._budget.report(states=hypothesis.num_states, validation=self._best_rate())
        return not any(errors)

    def revalidate(self, validation: Sample) -> None:
        """Judge the automata so far again, on more validation words."""
        wider = Frontier(validation, self._training, self._budget)
        for entry in self._entries:
            wider.offer(entry.hypothesis)
        exact = self._exact if self._exact is not None and wider.offer(self._exact) else None
        self._validation, self._entries, self._exact = wider._validation, wider._entries, exact

    def crown(self, hypothesis: Hypothesis) -> None:
        """Record the latest hypothesis about the model itself that gets every given word right.

        It wins over smaller ones that do too: the words that it alone gets right may be too
        rare to be among the given ones.
        """
        self._exact = hypothesis.minimal

    def up_to(self, max_states: float) -> list[Hypothesis]:
        """Return the frontier within a cap, smallest and so worst first."""
        exact = self._exact
        kept = [e.hypothesis for e in self._entries if e.hypothesis.num_states <= max_states]
        if exact is None or exact.num_states > max_states:
            return kept
        return [*(other for other in kept if other.num_states < exact.num_states), exact]

    def choose(self, max_states: float, tolerance: float) -> Hypothesis:
        """Return the smallest automaton within the cap that the best one does not really beat."""
        candidates = self.up_to(max_states)
        best = candidates[-1]
        if best is self._exact:
            return best
        return next(other for other in candidates if self._as_good(other, best, tolerance))

    def _as_good(self, small: Hypothesis, best: Hypothesis, tolerance: float) -> bool:
        """The gap is at most `tolerance`, within a sign test's noise, and costs no rare class."""
        ours, theirs = self._validation.wrong(small), self._validation.wrong(best)
        gap = int(ours.sum()) - int(theirs.sum())
        # A large automaton picks up a word or two by luck, but is not flawless by luck.
        luck = 2 if theirs.any() or self._training.wrong(best).any() else 0
        if gap > min(max(tolerance * len(ours), luck), 2 * math.sqrt((ours != theirs).sum())):
            return False
        labels = np.concatenate([self._validation.labels, self._training.labels])
        size = int(labels.max(initial=0)) + 1
        small_hits, best_hits = (
            np.bincount(labels, ~np.concatenate([wrong, self._training.wrong(h)]), size)
            for h, wrong in ((small, ours), (best, theirs))
        )
        keeps_outputs = set(best.outputs.tolist()) <= set(small.outputs.tolist())
        return keeps_outputs and bool((3 * small_hits >= 2 * best_hits).all())

    def _best_rate(self) -> float | None:
        count = len(self._validation)
        return 1 - self._entries[-1].errors[0] / count if count else None
