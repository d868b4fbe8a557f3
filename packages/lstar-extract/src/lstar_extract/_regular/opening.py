"""The top of a page: the answer in a sentence or two, how it was found, and one test word."""

from dataclasses import dataclass

from dfa_core import Label

from .._course.wording import counted, distance_text, percent
from .._probabilistic.records import ProbabilisticAccount
from .records import Account

_ASKING = "asks the model about words of its own choice, in the manner of Angluin's L* (1987)"
_METHODS = {
    "auto": f"{_ASKING}. If that finds no exact automaton, it looks for the best one at each size",
    "direct": _ASKING,
    "passive": "fits small automata to the model's labels for the given words, and asks no others",
    "whitebox": "runs L* and checks its guesses against the model's own states, as in Weiss, "
    "Goldberg and Yahav (2018)",
    "surrogate": "trains a recurrent network, the surrogate, to imitate the model and learns the "
    "automaton from that, as in “Automata Extraction from Transformers” (Zhang, Wei and Sun, 2024)",
}
_EXAMPLE_SYMBOLS = 12


@dataclass(frozen=True)
class Example:
    """A test word, with the state after each symbol and the two labels that are compared."""

    steps: list[tuple[str, int]]
    model: Label
    automaton: Label


def method_sentence(result: Account) -> str:
    """What the method does, and where it comes from."""
    how = _METHODS.get(result.method)
    return f"The method {result.method} {how}." if how else f"The method was {result.method}."


def answer_of(result: Account) -> str:
    """How well the automaton stands for the model."""
    f, longer = result.fidelity, result.fidelity_longer
    found = f"An automaton of {counted(result.automaton.num_states, 'state')}"
    if not f.count:
        return f"{found} was extracted, but no held-out word was left to test it on."
    share = "all" if f.rate == 1 else f"{percent(f.rate)} of"
    words = f"{share} {counted(f.count, 'held-out word')}" if f.count > 1 else "its one test word"
    text = (
        f"{found} {'errs' if f.count == 1 and not f.rate else 'agrees with the model'} on {words}."
    )
    text += f" One constant answer would agree on {percent(f.majority)}."
    if longer and longer.count:
        text += f" On longer words the automaton agrees on {percent(longer.rate)}."
    return text


def probabilistic_answer_of(result: ProbabilisticAccount) -> str:
    """How close the automaton is to the model, beside the baseline of its size."""
    size = counted(result.automaton.num_states, "state")
    ours, ngram = (distance_text(f.tvd) for f in (result.fidelity, result.ngram))
    text = (
        f"An automaton of {size} is at a mean distance of {ours} from the model's probabilities, "
        "on a scale from 0 to 1. The best n-gram model of that size, which sees only the last few "
        f"symbols, is at {ngram}."
    )
    if (unseen := result.fidelity.unseen) and result.ngram.unseen:
        ours, ngram = (distance_text(f.tvd) for f in (unseen, result.ngram.unseen))
        text += f" On test prefixes that the extraction never used, they are at {ours} and {ngram}."
    return text


def example_of(result: Account) -> Example | None:
    """The first test word of the length nearest to a dozen symbols, whatever its outcome."""
    if not result.test_labels:
        return None
    word = min(result.test_labels, key=lambda word: abs(len(word) - _EXAMPLE_SYMBOLS))
    automaton, steps = result.automaton, []
    state, columns = automaton.start, {s: n for n, s in enumerate(automaton.alphabet)}
    for symbol in word:
        state = int(automaton.transitions[state, columns[symbol]])
        steps.append((symbol, state))
    return Example(steps, result.test_labels[word], automaton.outputs([word])[0])
