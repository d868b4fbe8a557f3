"""`evaluate`: the fidelity of any automaton."""

from typing import overload

from dfa_core import ProbabilisticAutomaton

from .._base.codes import Codec
from .._base.errors import ExtractionError
from .._base.labels import LabelTable
from .._base.protocols import Label, Model
from .._course.fidelity import Fidelity, agreement
from .._course.split import Words, given_words
from .._probabilistic.result import ProbabilisticEntry, ProbabilisticFidelity, ProbabilisticResult
from .._regular.result import Extracted, FrontierEntry, Result
from .._regular.target import labelling, resolve_target
from .._teacher.budget import Budget
from .._teacher.oracle import Oracle


@overload
def evaluate(
    automaton: Extracted | Result | FrontierEntry,
    model: Model,
    words: Words,
    *,
    accept: Label = None,
) -> Fidelity: ...
@overload
def evaluate(
    automaton: ProbabilisticAutomaton | ProbabilisticResult | ProbabilisticEntry,
    model: Model,
    words: Words,
) -> ProbabilisticFidelity: ...
def evaluate(
    automaton: object, model: Model, words: Words, *, accept: Label = None
) -> Fidelity | ProbabilisticFidelity:
    """Return an automaton's agreement with a model on the distinct `words`.

    A result or a frontier entry stands for its automaton. `accept` names the model's accepting
    label, as in `extract`, and a Moore machine's too. A probabilistic automaton is held against a
    language model, on all prefixes of the words, with their repeats.

    Raises:
        ExtractionError: There are no words, one is outside the automaton's alphabet or too long
            for the model, the model misbehaves, or its labels are not those of the automaton.
    """
    automaton = getattr(automaton, "automaton", automaton)
    if isinstance(automaton, ProbabilisticAutomaton):
        from .._probabilistic.scoring import closeness  # numba takes long to load

        return closeness(automaton, model, words)
    if not isinstance(automaton, Extracted):
        raise ExtractionError(
            f"evaluate takes an automaton or a result first, not a {type(automaton).__name__}."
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
    own = labelling(oracle, resolve_target(automaton, codec.alphabet), "automaton")
    return agreement(truth, own(codec.decode(codes)))
