"""The model and the automaton against a word file's labels.

Both are scored on the held-out words, which the model has already labelled: that costs no query,
and the automaton has not been fitted to them.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dfa_core import DFA

from .._errors import ExtractionError
from .._fidelity import Fidelity, agreement
from .._protocols import Label, Representer, Word
from .._result import Result


def file_accuracy(
    result: Result,
    model: object,
    accept: str | None,
    words: Sequence[Word] | None,
    labels: Sequence[Label] | None,
) -> tuple[Result, dict[str, Fidelity]]:
    """Return the two accuracies by name; or none, and the result with a note that says why."""
    if words is None or labels is None:
        return result, {}
    distinct = list(dict.fromkeys(labels))
    meanings = _meanings(distinct, result, model, accept)
    if not meanings:
        note = (
            f"No accuracy is given, because the word file's labels {distinct[:8]} do not match "
            "the model's. Use the model's own label names, or --accept with true and false."
        )
        return replace(result, notes=(*result.notes, note)), {}
    pairs = dict.fromkeys(zip(words, labels, strict=True))
    rows = [(word, meanings[label]) for word, label in pairs if word in result.test_labels]
    held_out, truth = zip(*rows, strict=True)
    return result, {
        "Model and word file (accuracy)": agreement(
            truth, [result.test_labels[word] for word in held_out]
        ),
        "Automaton and word file (accuracy)": agreement(truth, result.automaton.outputs(held_out)),
    }


def _meanings(
    labels: list[Label], result: Result, model: object, accept: str | None
) -> dict[Label, Label]:
    """Each of the file's labels as the automaton spells it; empty if they cannot be matched."""
    if isinstance(result.automaton, DFA):
        if all(isinstance(label, bool) for label in labels):
            return {label: label for label in labels}
        if accept is None:
            return {}
    classes = _class_names(model)
    known = [*classes, *result.test_labels.values(), *result.automaton.labels]
    names = {_key(name): name for name in (known if accept is None else [*classes, accept])}
    meanings = {label: names.get(_key(label), label) for label in labels}
    if not names.keys() & set(map(_key, labels)):
        numbered = dict(enumerate(classes))
        if not numbered.keys() >= set(labels):
            return {}
        meanings = {label: name for label in labels for i, name in numbered.items() if i == label}
    if accept is None:
        return meanings
    return {label: _key(name) == _key(accept) for label, name in meanings.items()}


def _key(label: Label) -> str:
    """A file's 1, yes and true are all read as True, whatever the model calls that label."""
    text = str(label).casefold()
    return {"1": "true", "yes": "true", "0": "false", "no": "false"}.get(text, text)


def _class_names(model: object) -> Sequence[Label]:
    with suppress(ExtractionError):
        if isinstance(model, Representer):
            return model.head().labels
    return ()
