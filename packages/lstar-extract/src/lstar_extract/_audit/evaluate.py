"""`evaluate`: the fidelity of any automaton."""

from collections.abc import Iterable, Sequence

from dfa_core import DFA, Automaton, MooreMachine

from .._base.codes import Codec
from .._base.errors import ExtractionError
from .._base.labels import LabelTable
from .._base.protocols import Label, Model
from .._course.fidelity import Fidelity, agreement
from .._course.split import given_words
from .._teacher.budget import Budget
from .._teacher.oracle import Oracle


def evaluate(
    automaton: Automaton, model: Model, words: Iterable[Sequence[str]], *, accept: Label = None
) -> Fidelity:
    """Return an automaton's agreement with a model on the distinct `words`.

    `accept` names the model's accepting label, as in `extract`, and a Moore machine's too.

    Raises:
        ExtractionError: There are no words, one is outside the automaton's alphabet or too long
            for the model, the model misbehaves, or its labels are not those of the automaton.
    """
    if not isinstance(automaton, DFA | MooreMachine):
        raise ExtractionError(
            f"evaluate takes a DFA or a MooreMachine first, not a {type(automaton).__name__}."
        )
    codec = Codec(automaton.alphabet)
    oracle = Oracle(model, codec, Budget(), LabelTable(codec, accept))
    left_out: list[str] = []
    codes = given_words(oracle, words, "words", left_out)
    if left_out:
        raise ExtractionError(
            f"Some words are longer than the {oracle.longest} symbols that the model can take. "
            "Leave them out."
        )
    labels = oracle.labels
    truth = labels.names(oracle.ask(codes))
    labels.require_accept()
    return agreement(truth, labels.comparable(automaton, "automaton").outputs(codec.decode(codes)))
