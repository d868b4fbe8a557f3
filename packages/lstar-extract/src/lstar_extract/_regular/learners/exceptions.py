"""Give an automaton the labels that it has lost, each by an exception for one word."""

from collections.abc import Mapping

import numpy as np

from ..._base.codes import Code
from ..._base.hypothesis import Hypothesis
from ..._base.sample import Sample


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
