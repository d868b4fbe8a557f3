"""The words on which automata are scored: those that learning never used, and longer ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .._base.codes import Code
from .._course.split import WordSplit
from .._teacher.oracle import Oracle
from .teacher import Teacher
from .unasked import ENOUGH_WORDS, unasked_like


@dataclass(frozen=True)
class Exam:
    """Words only. Their labels are with the oracle, if the model got as far as giving them."""

    kept: list[Code]
    dropped: list[Code]
    fresh: list[Code] = field(default_factory=list)
    longer: list[Code] = field(default_factory=list)


def after_learning(oracle: Oracle, test: Sequence[Code], longer: Sequence[Code]) -> Exam:
    """Part the test words, and leave out the longer words that learning has asked."""
    dropped = [code for code in test if oracle.used(code)]
    kept = [code for code in test if not oracle.used(code)]
    return Exam(kept, dropped, longer=[code for code in longer if not oracle.used(code)])


def topped_up(exam: Exam, teacher: Teacher, split: WordSplit, rng: np.random.Generator) -> Exam:
    """Draw fresh words in place of the dropped ones, if too few test words are left."""
    if split.own_test_words or not exam.dropped or len(exam.kept) >= ENOUGH_WORDS:
        return exam
    oracle, count = teacher.oracle, len(exam.dropped)
    # A small budget leaves test words without labels, and they are the best replacements.
    spare = list(filter(oracle.unasked, split.test))[:count]
    lengths = [len(code) for code in exam.dropped[len(spare) :]]
    return replace(exam, fresh=spare + unasked_like(oracle, lengths, teacher.free, rng))
