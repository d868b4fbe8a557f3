"""The method that asks the model about the given words and nothing else."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..._base.codes import Code
from ..._base.errors import require_count
from ..._base.hypothesis import Hypothesis
from ..._base.labels import quoted_label
from ..._base.sample import Sample
from ..._course import shares
from .job import Job, Method, Outcome, Stages

_SMALL_SIZES = (2, 3, 4, 6, 8, 12)
_MOST_NAMED = 8


@dataclass(frozen=True, kw_only=True)
class Passive(Method):
    """Fit small automata to the labelled training words, tolerating wrong labels.

    Every label of the training and validation words stays in the automaton, however rare.

    Attributes:
        merged_states: The most states that merging may make before pruning starts.
        patience: How many rounds of local search without a gain end the search at a size.
    """

    name: ClassVar[str] = "passive"
    _asks_empty_word: ClassVar[bool] = False
    _asks_new_words: ClassVar[bool] = False
    _labelling_share: ClassVar[shares.Share] = shares.OTHER_WORDS_PASSIVE

    merged_states: int = 64
    patience: int = 10

    def __post_init__(self) -> None:
        require_count("merged_states", self.merged_states, 1)
        require_count("patience", self.patience, 0)

    def _run(self, job: Job) -> Iterator[Outcome]:
        stages, learner = Stages(job.budget), job.passive_learner(job.training)
        with stages("merging", shares.PASSIVE_MERGING):
            learner.merge(self.merged_states)
        with stages("shrinking", shares.REST):
            largest = int(min(job.max_states, self.merged_states))
            sizes = [size for size in _SMALL_SIZES if size < largest]
            for size in [*sizes, largest] if job.max_states == largest else sizes:
                learner.improve(size, self.patience)
        yield Outcome(stages.stop_reason, _keep_every_label(job))


def _keep_every_label(job: Job) -> tuple[str, ...]:
    """Restrict the choice to automata that have every label, and return notes on that."""
    frontier, given = job.frontier, job.frontier.given
    ranking = frontier.rank()
    chosen = ranking.choose(job.max_states)
    if not (lost := lost_labels(chosen, given)):
        return ()
    oracle, errors = job.teacher.oracle, given.wrong(chosen).sum()
    rivals = [h for h in ranking.up_to(job.max_states) if given.wrong(h).sum() <= errors]
    exceptions = {h: lost_labels(h, given) for h in rivals}
    mended = {with_exceptions(h, words): words for h, words in exceptions.items()}
    fitting = {h: words for h, words in mended.items() if h.num_states <= job.max_states}
    names = oracle.labels.names(np.array(list(lost.values())))
    listed = ", ".join(map(quoted_label, names[:_MOST_NAMED]))
    listed += ", ..." * (len(names) > _MOST_NAMED)
    if not fitting:
        needed = min(h.num_states for h in mended)
        return (f"The automaton lacks the rare labels {listed}. Allow {needed} states for them.",)
    # A validation word that is learned by heart can judge nothing.
    oracle.label(list({code: None for words in fitting.values() for code in words}))
    frontier.choose_among(fitting)
    return (
        f"The words are too few or too irregular to show a rule for the labels {listed}. The "
        "automaton keeps them, if need be through states for the shortest word of each.",
    )


def lost_labels(hypothesis: Hypothesis, sample: Sample) -> dict[Code, int]:
    """The shortest word, with its label, of each label that the automaton gets right on no word."""
    lost = sample.where(~np.isin(sample.labels, sample.labels[~sample.wrong(hypothesis)]))
    pairs = zip(lost.codes, lost.labels.tolist(), strict=True)
    shortest = {label: code for code, label in sorted(pairs, key=lambda pair: -len(pair[0]))}
    return {code: label for label, code in shortest.items()}


def with_exceptions(hypothesis: Hypothesis, words: Mapping[Code, int]) -> Hypothesis:
    """The minimal automaton that gives these words these labels, and is otherwise the same."""
    rows, outputs = hypothesis.transitions.tolist(), hypothesis.outputs.tolist()
    # Every prefix gets a copy of its state. The copies are numbered first, so that 0 starts.
    copied, children, ends = [0], dict[tuple[int, int], int](), {}
    for code, label in words.items():
        node = 0
        for symbol in map(ord, code):
            if (node, symbol) not in children:
                children[node, symbol] = len(copied)
                copied.append(rows[copied[node]][symbol])
            node = children[node, symbol]
        ends[node] = label
    table = np.concatenate([hypothesis.transitions[copied], hypothesis.transitions]) + len(copied)
    for place, child in children.items():
        table[place] = child
    labels = [ends.get(node, outputs[state]) for node, state in enumerate(copied)]
    return Hypothesis(table, np.array(labels + outputs, np.intp)).minimal
