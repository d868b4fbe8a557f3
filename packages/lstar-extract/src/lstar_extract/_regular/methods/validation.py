"""Validation words: as the last check of a hypothesis, and more of them when they run short."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from ..._base.codes import Code
from ..._base.hypothesis import Hypothesis
from ..._base.sample import Sample
from ..teacher import Search, Teacher
from ..unasked import ENOUGH_WORDS, unasked_like
from .job import Job
from .similar import similar_words

_MOST_REFILLED = 1000
_DRAWS_PER_WORD = 3


@dataclass(frozen=True)
class ValidationWords:
    """The last check on the model itself: "converged" must not hide a known disagreement.

    A hypothesis that fails it turns them all into training words. Giving up only those that it
    fails on would leave words that flatter it.
    """

    words: Sample

    def _start(self, teacher: Teacher) -> Search:
        released = False

        def search(hypothesis: Hypothesis) -> list[Code]:
            nonlocal released
            if not released and self.words.wrong(hypothesis).any():
                released = True
                teacher.barred.difference_update(self.words.codes)
            return teacher.mismatches(hypothesis, self.words.codes) if released else []

        return search


def unasked_mutations(teacher: Teacher, words: Sequence[Code], count: int) -> list[Code]:
    """Return up to `count` mutations of the words that nobody has asked or set aside."""
    with teacher.oracle.budget.share(time=0.5):
        distinct = dict.fromkeys(islice(similar_words(teacher, words), _DRAWS_PER_WORD * count))
    return list(islice(filter(teacher.free, distinct), count))


def replacements(job: Job) -> list[Code]:
    """Return more validation words, if few were given or learning has left few."""
    teacher, left, given = job.teacher, len(job.frontier.validation), job.frontier.given.codes
    if left >= ENOUGH_WORDS:
        return []
    wanted = min(max(len(job.validation), ENOUGH_WORDS), _MOST_REFILLED) - left
    lengths = list(map(len, islice(cycle(given or job.test), wanted)))
    similar = unasked_mutations(teacher, given, len(lengths))
    others = unasked_like(teacher.oracle, lengths[len(similar) :], teacher.free, teacher.rng)
    return list(dict.fromkeys([*similar, *others]))
