"""The model and the automaton against a word file's labels.

Both are scored on test words, which the model has already labelled, so that costs no query. The
model is scored on all of them, and the automaton on those that its fidelity counts.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dfa_core import DFA

from .._base.errors import ExtractionError
from .._base.protocols import Label, Representer, Word
from .._course.fidelity import Fidelity, agreement
from .._regular.result import Result


def file_accuracy(
    result: Any, model: object, accept: str | None, words: list[Word], labels: list[Label] | None
) -> tuple[Any, dict[str, Fidelity]]:
    """Return the result with a note on how the labels were read, and the accuracies by name."""
    if labels is None or not isinstance(result, Result):
        return result, {}
    meanings, notes = _meanings(list(dict.fromkeys(labels)), result, model, accept)
    result = replace(result, notes=(*result.notes, *notes))
    if not meanings:
        return result, {}
    pairs = dict.fromkeys(zip(words, labels, strict=True))
    answers, fidelity = result.test_labels, result.fidelity
    tested = [(word, meanings[label]) for word, label in pairs if word in answers]
    left_out = result.held_out.dropped_labels if fidelity.basis == "unasked" else {}
    counted = [(word, label) for word, label in tested if fidelity.count and word not in left_out]
    found = agreement([y for _, y in counted], result.automaton.outputs([w for w, _ in counted]))
    return result, {
        "Model and word file (accuracy)": agreement(
            [label for _, label in tested], [answers[word] for word, _ in tested]
        ),
        "Automaton and word file (accuracy)": replace(found, basis=fidelity.basis),
    }


def _meanings(
    labels: list[Label], result: Result, model: object, accept: str | None
) -> tuple[dict[Label, Label], list[str]]:
    """Each of the file's labels as the automaton spells it, if they can be matched, and notes."""
    if isinstance(result.automaton, DFA) and all(isinstance(label, bool) for label in labels):
        # With --accept 0 or --accept no, the file's truth values are the model's own labels.
        accepted = _key(accept) != "false"
        note = f"The word file's {str(accepted).lower()} or {accepted:d} was read as {accept}."
        return {label: label == accepted for label in labels}, [] if accept is None else [note]

    classes = _class_names(model)
    seen = [*result.test_labels.values(), *result.automaton.labels] if accept is None else [accept]
    found = _by_name(labels, [*classes, *seen]) or _by_number(labels, classes)
    if not found:
        return {}, [
            f"No accuracy is given, because the word file's labels {labels[:8]} do not match "
            "the model's. Use the model's own label names, or --accept with true and false."
        ]
    if accept is not None:
        return {label: str(found.get(label)) == accept for label in labels}, []
    strange = [label for label in labels if label not in found]
    note = f"The word file's labels {strange[:8]} match none of the model's, and count as errors."
    return {label: found.get(label, label) for label in labels}, [note] if strange else []


def _by_name(labels: list[Label], names: list[Label]) -> dict[Label, Label]:
    exact, loose = {str(name): name for name in names}, {_key(name): name for name in names}
    return {
        label: exact.get(str(label), loose[_key(label)]) for label in labels if _key(label) in loose
    }


def _by_number(labels: list[Label], classes: Sequence[Label]) -> dict[Label, Label]:
    numbered: dict[Label, Label] = dict(enumerate(classes))
    return {label: numbered[label] for label in labels} if numbered.keys() >= set(labels) else {}


def _key(label: Label) -> str:
    """A file's 1, yes and true are all read as True, whatever the model calls that label."""
    text = str(label).casefold()
    return {"1": "true", "yes": "true", "0": "false", "no": "false"}.get(text, text)


def _class_names(model: object) -> Sequence[Label]:
    with suppress(ExtractionError):
        if isinstance(model, Representer):
            return model.head().labels
    return ()
