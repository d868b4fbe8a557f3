"""`compare`: how faithful several extractions are on the same words, and where they differ."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from dfa_core import DFA, MemoryAutomaton, MooreMachine, ProbabilisticAutomaton

from .._base.codes import Codec, random_codes
from .._base.errors import ExtractionError
from .._base.hypothesis import table_bits
from .._base.protocols import Label, Word
from .._course.fidelity import UNMEASURED, Exam, Fidelity, agreement, numbered
from .._course.page import Rates, Table, page_of, render_report, text_of
from .._course.split import Words
from .._probabilistic.result import ProbabilisticEntry, ProbabilisticFidelity, ProbabilisticResult
from .._regular.result import Extracted, FrontierEntry, Result
from .evaluate import evaluate

_DRAWS = 2000
_LONGEST_DRAWN = 20
_LONGEST_SAMPLED = 100
_SAME_DISTRIBUTION = 1e-4

Machine: TypeAlias = Extracted | ProbabilisticAutomaton
Found: TypeAlias = Result | FrontierEntry | ProbabilisticResult | ProbabilisticEntry


@dataclass(frozen=True)
class ComparedPair:
    """Two automata beside each other.

    Attributes:
        agreement: Their agreement on the comparison's words. The first stands for the model.
        distinguishing_word: A shortest of all words on which they differ, or None if they are
            equivalent. It may be the empty word, so test it with `is None`. Probabilistic automata
            differ after a prefix if their distributions are a total variation of 0.0001 apart.
            Where one has memory, only the comparison's words are tried.
        labels: What the first and the second give that word; None if there is none. A distribution
            is a tuple in the order of the first's alphabet, with the end of the word last.
    """

    agreement: Fidelity | ProbabilisticFidelity
    distinguishing_word: Word | None
    labels: tuple[Any, Any] | None


@dataclass(frozen=True)
class Comparison:
    """Several automata beside their model, and pair by pair. Its `str` is a table.

    Attributes:
        automata: Each automaton under its name: its key in a mapping, else its position.
        pairs: Each pair under its two names, in the order in which they were given.
        source: Where the pairs' words came from, in words.
        fidelities: Each one's fidelity on the test words that all the results have, guarded by
            those that none of them asked. A result is held against its own model. An entry or a
            bare automaton is scored only if the results' models agree on all those words.
        fidelities_longer: The same on the longer words.
        test_labels: Those common test words, with the labels of the first result.
        unasked: Those of them that nobody asked.
    """

    automata: Mapping[Any, Machine]
    pairs: Mapping[tuple[Any, Any], ComparedPair]
    source: str
    fidelities: Mapping[Any, Fidelity] = field(default_factory=dict)
    fidelities_longer: Mapping[Any, Fidelity] = field(default_factory=dict)
    test_labels: Mapping[Word, Label] = field(default_factory=dict, repr=False)
    unasked: frozenset[Word] = field(default=frozenset(), repr=False)

    def __str__(self) -> str:
        return text_of(self._tables())

    def _repr_html_(self) -> str:
        return render_report(self)

    def _tables(self) -> dict[str, Table]:
        sizes = {name: f"{automaton.num_states}" for name, automaton in self.automata.items()}
        first = next(iter(self.automata.values()))
        measure = "TVD" if isinstance(first, ProbabilisticAutomaton) else "agreement"
        pairs: Table = [("pair", "states", f"{measure} (95%)", "shortest difference")]
        for (a, b), pair in self.pairs.items():
            tried = any(isinstance(self.automata[name], MemoryAutomaton) for name in (a, b))
            same = "none among these words" if tried else "none: they are equivalent"
            figures = _figure(pair.agreement), _difference(pair, first.alphabet) or same
            pairs.append((f"{a} / {b}", f"{sizes[a]} / {sizes[b]}", *figures))
        tables = {f"Agreement on {self.source}": pairs}
        if self.test_labels:
            common = f"{len(self.test_labels):,} common test words ({len(self.unasked):,} unasked)"
            tables[f"Fidelity to the model on {common}"] = [
                ("automaton", "states", "fidelity"),
                *((f"{name}", sizes[name], str(f)) for name, f in self.fidelities.items()),
            ]
        return tables


@page_of.register
def _page(result: Comparison, rates: Rates) -> dict[str, object]:
    return {
        "template": "_audit/comparison.html",
        "title": "Automata compared",
        "alphabet": next(iter(result.automata.values())).alphabet,
        "tables": result._tables(),
    }


def compare(
    results: Iterable[Found | Machine] | Mapping[Any, Found | Machine],
    words: Words | None = None,
    *,
    asked: Words = (),
) -> Comparison:
    """Compare the automata of several methods, seeds or checkpoints. No model is asked.

    Args:
        results: Two or more results, frontier entries or automata over the same symbols, in a
            list or under their names in a dict. All label words, or all are probabilistic.
        words: The words on which pairs are compared, and to which the common test words are
            narrowed. By default the test words of all the results together. Where there are none,
            fixed random words, which are sampled from the automata if those are probabilistic.
        asked: The words that were asked to learn the bare automata, which cannot guard them.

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
    given = None if words is None else codec.decode(codec.encode(words))
    if given == []:
        raise ExtractionError("words is empty. Give at least one word, or leave it out.")
    labelling = {name: a for name, a in automata.items() if isinstance(a, Extracted)}
    if not labelling:
        return _of_distributions(automata, given)
    whole = {name: result for name, result in named.items() if isinstance(result, Result)}
    shown, source = _words(codec, whole.values(), given)
    outputs = {name: automaton.outputs(shown) for name, automaton in labelling.items()}
    pairs = {}
    for (a, one), (b, other) in combinations(labelling.items(), 2):
        if isinstance(one, MemoryAutomaton) or isinstance(other, MemoryAutomaton):
            rows = zip(shown, outputs[a], outputs[b], strict=True)
            word = min((word for word, x, y in rows if x != y), key=len, default=None)
        else:
            word = one.distinguishing_word(other)
        labels = None if word is None else (one.outputs([word])[0], other.outputs([word])[0])
        pairs[a, b] = ComparedPair(agreement(outputs[a], outputs[b]), word, labels)
    used, tests = set(map(tuple, asked)), {}
    for name, result in whole.items():
        held_out = result.held_out
        used.update(held_out.dropped_labels, held_out.longer_asked)
        # A file of version 1 lists the fresh words with its test words, and not the asked ones.
        tested = {**result.test_labels, **held_out.dropped_labels}.items()
        tests[name] = {word: y for word, y in tested if word not in held_out.fresh_labels}
    longer = {name: result.held_out.longer_labels for name, result in whole.items()}
    common = _common(tests, given)
    return Comparison(
        automata,
        pairs,
        f"{len(shown):,} {source}",
        _scored(labelling, tests, list(common), used),
        _scored(labelling, longer, list(_common(longer, None)), used),
        common,
        frozenset(common.keys() - used),
    )


def _common(
    labellings: Mapping[Any, Mapping[Word, Label]], among: list[Word] | None
) -> dict[Word, Label]:
    first, *others = labellings.values() or [{}]
    kept = set(first if among is None else among).intersection(*others)
    return {word: label for word, label in first.items() if word in kept}


def _scored(
    automata: Mapping[Any, Extracted],
    labellings: Mapping[Any, Mapping[Word, Label]],
    words: list[Word],
    asked: set[Word],
) -> dict[Any, Fidelity]:
    truths = {name: tuple(labels[word] for word in words) for name, labels in labellings.items()}
    shared = next(iter(truths.values())) if len(set(truths.values())) == 1 else None
    used, scores = np.array([word in asked for word in words], bool), {}
    for name, automaton in automata.items():
        scores[name] = UNMEASURED
        if labels := truths.get(name, shared):
            truth, found = numbered(labels, automaton.outputs(words))
            bits = table_bits(automaton.num_states, automaton.transitions[0].size, len(set(found)))
            # A single state with memory is no constant.
            bits += automaton.transitions[0].size * isinstance(automaton, MemoryAutomaton)
            scores[name] = Exam(truth, used).score(found, bits)
    return scores


def _of_distributions(automata: Mapping[Any, Any], given: list[Word] | None) -> Comparison:
    each = _DRAWS // len(automata) + 1
    words = given or [
        word
        for seed, automaton in enumerate(automata.values())
        for word in automaton.sample(each, seed, max_length=_LONGEST_SAMPLED)
    ]
    pairs = {}
    for (a, one), (b, other) in combinations(automata.items(), 2):
        order = [*map(other.alphabet.index, one.alphabet), -1]
        table, rows = other.transitions[:, order[:-1]], other.probabilities[:, order]
        aligned = ProbabilisticAutomaton(one.alphabet, table, rows, other.start)
        closeness = evaluate(aligned, one.next_probabilities, words)
        pairs[a, b] = ComparedPair(closeness, *_first_difference(one, aligned))
    source = "given words" if given else "words sampled from the automata"
    return Comparison(automata, pairs, f"the prefixes of {len(words):,} {source}")


def _first_difference(
    one: ProbabilisticAutomaton, other: ProbabilisticAutomaton
) -> tuple[Word | None, tuple[Any, Any] | None]:
    """Search breadth first, along the steps that both can take."""
    queue: list[tuple[Word, int, int]] = [((), one.start, other.start)]
    seen = {(one.start, other.start)}
    for word, left, right in queue:
        ours, theirs = one.probabilities[left], other.probabilities[right]
        if np.abs(ours - theirs).sum() / 2 > _SAME_DISTRIBUTION:
            return word, (tuple(ours.tolist()), tuple(theirs.tolist()))
        for column in np.flatnonzero(ours[:-1] * theirs[:-1]).tolist():
            pair = int(one.transitions[left, column]), int(other.transitions[right, column])
            if pair not in seen:
                seen.add(pair)
                queue.append(((*word, one.alphabet[column]), *pair))
    return None, None


def _automaton_of(name: object, result: object) -> Machine:
    automaton = result.automaton if isinstance(result, Found) else result
    if not isinstance(automaton, Machine):
        raise ExtractionError(
            f"results[{name!r}] is {result!r:.80}, but compare takes results, frontier entries "
            "and automata. Open a saved result with load_result."
        )
    return automaton


def _require_comparable(one: Machine, other: Machine, names: str) -> None:
    if isinstance(one, ProbabilisticAutomaton) != isinstance(other, ProbabilisticAutomaton):
        raise ExtractionError(
            f"Of the results {names}, only one is probabilistic. Compare the words that it "
            "allows, with automaton.support()."
        )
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
    codec: Codec, results: Iterable[Result], given: list[Word] | None
) -> tuple[list[Word], str]:
    words, source = given, "given words"
    if not words:
        words, source = [w for r in results for w in r.test_labels], "test words of the results"
    if not words:
        rng = np.random.default_rng(0)
        lengths = rng.integers(_LONGEST_DRAWN + 1, size=_DRAWS)
        words = codec.decode(random_codes(rng, len(codec.alphabet), lengths))
        source = f"random words of up to {_LONGEST_DRAWN} symbols"
    return list(dict.fromkeys(words)), source


def _figure(found: Fidelity | ProbabilisticFidelity) -> str:
    if isinstance(found, Fidelity):
        return f"{found.rate:.4f} ({found.low:.4f} to {found.high:.4f})"
    return "{:.4f} ({:.4f} to {:.4f})".format(found.tvd, *found.tvd_interval)


def _difference(pair: ComparedPair, alphabet: Sequence[str]) -> str:
    if pair.labels is None:
        return ""
    word = pair.distinguishing_word or ()
    spelt = repr("".join(word) if max(map(len, alphabet)) == 1 else word)
    spelt = spelt if word else "the empty word"
    if isinstance(pair.agreement, ProbabilisticFidelity):
        return f"after {spelt}: a TVD of {np.abs(np.subtract(*pair.labels)).sum() / 2:.4f}"
    return f"{spelt}: {pair.labels[0]!r} / {pair.labels[1]!r}"
