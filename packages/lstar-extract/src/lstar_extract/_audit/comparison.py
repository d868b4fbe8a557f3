"""`compare`: how far the automata of several extractions agree, and where they first differ."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from dfa_core import DFA, Automaton, MooreMachine

from .._base.codes import Code, Codec, random_codes
from .._base.errors import ExtractionError
from .._base.protocols import Label, Word
from .._course.fidelity import Fidelity, agreement
from .._regular.records import Account, FrontierEntry

_DRAWS = 2000
_LONGEST_DRAWN = 20


@dataclass(frozen=True)
class ComparedPair:
    """Two automata beside each other.

    Attributes:
        agreement: Their agreement on the comparison's words. `majority` is that of the first.
        distinguishing_word: A shortest of all words on which they differ, or None if they are
            equivalent. It may be the empty word, so test it with `is None`.
        labels: What the first and the second give that word; None if there is none.
    """

    agreement: Fidelity
    distinguishing_word: Word | None
    labels: tuple[Label, Label] | None


@dataclass(frozen=True)
class Comparison:
    """Several automata, pair by pair. Its `str` is a table.

    Attributes:
        automata: Each automaton under its name: its key in a mapping, else its position.
        pairs: Each pair under its two names, in the order in which they were given.
        source: Where the words came from, in words.
    """

    automata: Mapping[Any, Automaton]
    pairs: Mapping[tuple[Any, Any], ComparedPair]
    source: str

    def __str__(self) -> str:
        rows = [("pair", "states", "agreement (95%)", "shortest difference")]
        for (first, second), pair in self.pairs.items():
            one, other, found = self.automata[first], self.automata[second], pair.agreement
            rows.append(
                (
                    f"{first} / {second}",
                    f"{one.num_states} / {other.num_states}",
                    f"{found.rate:.4f} ({found.low:.4f} to {found.high:.4f})",
                    _difference(pair, one.alphabet),
                )
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([f"Agreement on {self.source}:", *lines])


def compare(
    results: Iterable[Account | FrontierEntry | Automaton]
    | Mapping[Any, Account | FrontierEntry | Automaton],
    words: Iterable[Sequence[str]] | None = None,
) -> Comparison:
    """Compare the automata of several seeds or checkpoints with each other. No model is asked.

    Args:
        results: Two or more results, frontier entries or automata over the same symbols, in a
            list or under their names in a dict.
        words: The words on which agreement is measured, each once. By default the test words of
            all the results together, or fixed random words where there are none.

    Raises:
        ExtractionError: There are fewer than two, their alphabets or kinds of label differ, or a
            word is outside the alphabet.
    """
    if isinstance(results, str) or not isinstance(results, Iterable):
        raise ExtractionError(
            f"compare takes its results in one list or dict, not a {type(results).__name__}. "
            "Call compare([first, second])."
        )
    named = dict(results.items() if isinstance(results, Mapping) else enumerate(results))
    automata = {name: _automaton_of(name, result) for name, result in named.items()}
    if len(automata) < 2:
        raise ExtractionError(f"compare needs at least two results, and got {len(automata)}.")
    for first, second in combinations(automata, 2):
        _require_comparable(automata[first], automata[second], f"{first!r} and {second!r}")
    codec = Codec(next(iter(automata.values())).alphabet)
    codes, source = _words(codec, named.values(), words)
    distinct = codec.decode(list(dict.fromkeys(codes)))
    outputs = {name: automaton.outputs(distinct) for name, automaton in automata.items()}
    pairs = {
        (a, b): _pair(automata[a], automata[b], agreement(outputs[a], outputs[b]))
        for a, b in combinations(automata, 2)
    }
    return Comparison(automata, pairs, f"{len(distinct):,} {source}")


def _automaton_of(name: object, result: object) -> Automaton:
    automaton = result.automaton if isinstance(result, Account | FrontierEntry) else result
    if not isinstance(automaton, DFA | MooreMachine):
        raise ExtractionError(
            f"results[{name!r}] is {result!r:.80}, but compare takes results, frontier entries "
            "and automata. Open a saved result with load_result."
        )
    return automaton


def _require_comparable(one: Automaton, other: Automaton, names: str) -> None:
    if odd := sorted(set(one.alphabet) ^ set(other.alphabet)):
        raise ExtractionError(
            f"The results {names} have different alphabets: only one has {odd[0]!r}. Compare "
            "their automata over the symbols that they share, with automaton.with_alphabet."
        )
    for dfa, machine in (one, other), (other, one):
        labels = machine.labels if isinstance(machine, MooreMachine) else [True]
        if isinstance(dfa, DFA) and all(isinstance(label, str) for label in labels):
            raise ExtractionError(
                f"Of the results {names}, one is a DFA and the other has labels such as "
                f"{labels[0]!r}, so they can never agree. Extract both with the same accept."
            )


def _words(
    codec: Codec, results: Iterable[object], words: Iterable[Sequence[str]] | None
) -> tuple[list[Code], str]:
    if words is not None:
        if not (codes := codec.encode(words)):
            raise ExtractionError("words is empty. Give at least one word, or leave it out.")
        return codes, "given words"
    if tested := [word for r in results if isinstance(r, Account) for word in r.test_labels]:
        return codec.encode(tested), "test words of the results"
    rng = np.random.default_rng(0)
    lengths = rng.integers(_LONGEST_DRAWN + 1, size=_DRAWS)
    source = f"random words of up to {_LONGEST_DRAWN} symbols"
    return random_codes(rng, len(codec.alphabet), lengths), source


def _pair(one: Automaton, other: Automaton, agreeing: Fidelity) -> ComparedPair:
    word = one.distinguishing_word(other)
    labels = None if word is None else (one.outputs([word])[0], other.outputs([word])[0])
    return ComparedPair(agreeing, word, labels)


def _difference(pair: ComparedPair, alphabet: Sequence[str]) -> str:
    if pair.labels is None:
        return "none: they are equivalent"
    word = pair.distinguishing_word or ()
    spelt = repr("".join(word) if max(map(len, alphabet)) == 1 else word)
    return f"{spelt if word else 'the empty word'}: {pair.labels[0]!r} / {pair.labels[1]!r}"
