"""The sentences that qualify a result."""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from .._adapters import RecurrentModule
from .._adapters.network_adapter import NetworkAdapter
from .._base.codes import Code
from .._base.hypothesis import Hypothesis
from .._base.labels import quoted_label
from .._base.sample import Sample
from .._teacher.oracle import Oracle

_ONE_SIDED = 0.98
_REREAD_AT_ONCE = 50_000


def on_the_model(oracle: Oracle) -> list[str]:
    notes, seen = [], oracle.labels.seen
    if isinstance(oracle.model, NetworkAdapter | RecurrentModule):
        notes += oracle.model._notes()
    if len(seen) == 1:
        label = quoted_label(seen[0])
        notes.append(f"The model gave the label {label} to every word that was asked.")
    if oracle.too_long:
        notes.append(
            f"Learning stayed within the {oracle.longest} symbols that the model can take, and "
            "skipped longer queries. The automaton is a guess beyond that length."
        )
    return notes


def on_refusals(oracle: Oracle) -> list[str]:
    return [
        f"The model failed on {words}, so the run went on without them ({reason})."
        for words, reason in oracle.refusals.items()
    ]


def on_the_test_words(oracle: Oracle, scored: Sample, dropped: Sample, own: bool) -> list[str]:
    """Say where the words that are left measure little or nothing."""
    if not len(scored):
        reason = "given test words are never replaced" if own else "no unasked word could be had"
        return [
            f"Fidelity could not be measured: learning asked about every test word, and {reason}. "
            "Pass test_words that are longer than the other words, or use method='passive'."
        ]
    lost = oracle.labels.names(np.setdiff1d(dropped.labels, scored.labels))
    notes = [
        f"No test word with the label {label} is left, as learning asked about them all. "
        "Fidelity says nothing about that label."
        for label in map(quoted_label, lost)
    ]
    share = float(np.mean(scored.labels == scored.commonest))
    if share >= _ONE_SIDED and len(scored) > 1:
        (label,) = map(quoted_label, oracle.labels.names(np.array([scored.commonest])))
        notes.append(
            f"The test words say almost nothing: {share:.1%} of them have the label {label}, so "
            "one state would score as much. Pass words or test_words with examples of each label."
        )
    return notes


def on_endless_growth(oracle: Oracle, chosen: Hypothesis, others: Sequence[Sample]) -> str:
    answers, wrong = iter(oracle.answers), list[Code]()
    batches = iter(lambda: list(islice(answers, _REREAD_AT_ONCE)), [])
    for words in chain(others, map(oracle.labelled, batches)):
        wrong += words.where(words.wrong(chosen)).codes
    if not wrong:
        length = max(map(len, oracle.answers))
        reach = f"holds up to length {length}, on every word that was asked"
    elif first := min(map(len, wrong)):
        reach = (
            f"holds up to length {first - 1}, on every word that was asked, and fails on a word "
            f"of length {first}"
        )
    else:
        reach = "fails even on the empty word"
    return (
        "The model may not be finite-state: the hypothesis kept growing with the length of the "
        f"words. The automaton {reach}."
    )
