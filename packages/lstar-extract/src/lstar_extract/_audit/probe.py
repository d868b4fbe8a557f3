"""`probe`: linear probes from a model's hidden vectors to an automaton's state and memory.

The penalty of each probe, the best layer and the control's number of symbols are all chosen on
validation words. The test words only score.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfa_core import CounterAutomaton, MemoryAutomaton, PushdownAutomaton

from .._adapters.layers import with_fresh_weights
from .._adapters.network import Classifier
from .._base.codes import Codec, Ints
from .._base.errors import ExtractionError, require_count
from .._base.protocols import Rows, Word
from .._course.fidelity import agreement
from .._course.split import Words, shuffled
from .._course.wording import spell
from .._regular.result import Extracted, FrontierEntry, MemoryFit, Result
from .._teacher.model_calls import call_model
from .probing import Probing, Reading

Vectors = Callable[[list[Word]], Any]

_LEAST_WORDS = 40
_TEST, _VALIDATION = 0.25, 0.15
# The first leaves a constant, which vectors that hold nothing need to reach the control's level.
_STRENGTHS = (1e-6, 1e-2, 1.0, 100.0)
_MOST_SYMBOLS = 6
_RESAMPLES, _POINTS = 500, 1000


def probe(
    automaton: Extracted | Result | FrontierEntry | MemoryFit,
    vectors: Vectors,
    words: Words,
    *,
    untrained: Vectors | None = None,
    prefixes: bool = False,
    seed: int = 0,
) -> Probing:
    """Measure how well a linear probe reads an automaton's state and memory from each layer.

    A quarter of the distinct words are held out. A state that can be read is not thereby used.

    Args:
        automaton: An automaton that labels words, or a result that stands for its own.
        vectors: A torch or Hugging Face adapter. Or a function from N words to an array [N, D], an
            array [N, layers, D], or a mapping from the layers' names to arrays [N, D].
        words: At least 40 distinct words. A few thousand give narrow intervals.
        untrained: The same as `vectors`, for the control: the network before training. An adapter
            makes its own, by drawing its layers' weights anew.
        prefixes: Probe a random prefix of each word. Whole words may reach few of the states, as
            balanced brackets all leave their counter at 0.
        seed: The seed of the split and of the untrained weights.

    Raises:
        ExtractionError: There are too few words, they all reach one state, or the vectors are not
            finite numbers with one row for each word.
    """
    machine = getattr(automaton, "automaton", automaton)
    if not isinstance(machine, Extracted):
        raise ExtractionError(
            f"probe takes an automaton that labels words first, not a {type(machine).__name__}."
        )
    require_count("seed", seed, 0)
    codec, rng = Codec(machine.alphabet), np.random.default_rng(seed)
    codes = shuffled(list(set(codec.encode(words))), rng)
    if prefixes:
        codes = shuffled(list({c[: rng.integers(len(c)) + 1] for c in codes if c}), rng)
    # Many networks cannot take the empty word, and one word changes no score.
    if len(sample := codec.decode(list(filter(None, codes)))) < _LEAST_WORDS:
        raise ExtractionError(
            f"A probe needs at least {_LEAST_WORDS} distinct words, and there are {len(sample)}."
        )
    targets, notes = _targets(machine, sample)
    layers = _layers(vectors, sample, "vectors")
    control: dict[str, Rows] = {}
    if untrained is not None:
        control = _layers(untrained, sample, "untrained")
        if control.keys() != layers.keys():
            raise ExtractionError(f"untrained has the layers {[*control]}, and not {[*layers]}.")
    elif isinstance(vectors, Classifier):
        fresh = partial(_layers, vectors, sample, "The untrained network")
        control = with_fresh_weights(vectors._module, seed, fresh)
    else:
        notes.append("There is no untrained control. Give `untrained`, or an adapter as `vectors`.")
    readings, best, points = [], {}, {}
    for target in targets:
        constant, last = target.tested(target.by_ending(sample, 0)), target.last_symbols(sample)
        own = []
        for name, rows in layers.items():
            validation, found = target.fitted(rows)
            plain = target.tested(target.fitted(control[name])[1]) if control else None
            scores = target.tested(found), target.interval(found, rng), plain, constant, last
            reading = Reading(target.name, name, *scores, len(target.test), target.is_number)
            readings.append(reading)
            own.append((validation, reading))
        best[target.name] = top = max(own, key=lambda pair: pair[0])[1]
        points[target.name] = target.projected(layers[top.layer])
    return Probing(machine.alphabet, tuple(readings), best, points, tuple(notes))


def _targets(machine: Extracted, words: list[Word]) -> tuple[list["_Target"], list[str]]:
    states = machine.final_states(words)
    values: dict[str, Any] = {"state": states}
    if isinstance(machine, CounterAutomaton):
        for number, column in enumerate(machine.final_counters(words).T, 1):
            values["counter" if machine.num_counters == 1 else f"counter {number}"] = column
    if isinstance(machine, PushdownAutomaton):
        stacks = machine.final_stacks(words)
        values["top"] = np.array([spell(s[-1:], s) if s else "(empty)" for s in stacks])
        values["height"] = np.array(list(map(len, stacks)))
    alive, notes, targets = np.ones(len(words), bool), [], []
    if isinstance(machine, MemoryAutomaton):
        loops = [(rows == q).all() for q, rows in enumerate(machine.transitions)]
        alive = ~(np.array(loops) & [len(set(row)) == 1 for row in machine.labels])[states]
    if not alive.all():
        notes.append("The memory is probed only on words whose label can still change.")
    for name, own in values.items():
        rows = np.flatnonzero(alive | (name == "state"))
        target = _Target(name, own, *np.split(rows, _cuts(len(rows))))
        parts = target.test, target.training
        if len(rows) >= _LEAST_WORDS and all(len(np.unique(own[part])) > 1 for part in parts):
            targets.append(target)
        else:
            notes.append(f"The {name} was not probed, because it hardly varies over the words.")
    if not targets:
        raise ExtractionError(
            "Nearly all of these words leave the automaton in the same state, so there is nothing "
            "to read. Give other words, or prefixes=True."
        )
    return targets, notes


def _cuts(count: int) -> list[int]:
    return [round(_TEST * count), round((_TEST + _VALIDATION) * count)]


def _layers(vectors: Vectors, words: list[Word], name: str) -> dict[str, Rows]:
    function = getattr(vectors, "hidden_vectors", vectors)
    if not callable(function):
        raise ExtractionError(
            f"{name} must be an adapter or a function from words to an array, not a "
            f"{type(vectors).__name__}."
        )
    answer, layers = call_model(function, list(words), labels=False), dict[str, Rows]()
    for layer, rows in answer.items() if isinstance(answer, Mapping) else [("vectors", answer)]:
        try:
            rows = rows.detach().cpu().double() if hasattr(rows, "detach") else rows
            array = np.asarray(rows, np.float64)
        except (TypeError, ValueError):
            array = np.zeros(0)
        if array.ndim not in (2, 3) or len(array) != len(words) or not array.size:
            raise ExtractionError(
                f"{name} must give numbers [words, features] for the {len(words):,} words, but "
                f"gave {f'the shape {array.shape}' if array.size else f'{rows!r:.60}'}."
            )
        if not np.isfinite(array).all():
            raise ExtractionError(f"{name} gave NaN or an infinite number, in {layer!r}.")
        prefix = f"{layer} " if isinstance(answer, Mapping) else "layer "
        stacked = enumerate(array.swapaxes(0, 1)) if array.ndim == 3 else ()
        layers |= {f"{prefix}{n}": own for n, own in stacked} or {str(layer): array}
    if not layers:
        raise ExtractionError(f"{name} gave no layer.")
    return layers


@dataclass(frozen=True)
class _Target:
    """A quantity for each word, and three disjoint lists of the words' places."""

    name: str
    values: NDArray[Any]
    test: Ints
    validation: Ints
    training: Ints

    @property
    def is_number(self) -> bool:
        return self.name not in ("state", "top")

    def _score(self, found: NDArray[Any], rows: Ints) -> float:
        truth, found = self.values[rows], found[rows]
        if not self.is_number:
            return float(np.mean(truth == found))
        return float(1 - np.mean((truth - found) ** 2) / max(truth.var(), 1e-12))

    def tested(self, found: NDArray[Any]) -> float:
        return self._score(found, self.test)

    def interval(self, found: NDArray[Any], rng: np.random.Generator) -> tuple[float, float]:
        if not self.is_number:
            rate = agreement(self.values[self.test].tolist(), found[self.test].tolist())
            return rate.low, rate.high
        draws = rng.choice(self.test, (_RESAMPLES, len(self.test)))
        low, high = np.quantile([self._score(found, rows) for rows in draws], [0.025, 0.975])
        return float(low), float(high)

    def fitted(self, vectors: Rows) -> tuple[float, NDArray[Any]]:
        """Return the best probe's score on validation words, and its answer for every word."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression, Ridge

        own = vectors[self.training]
        # A unit that only rounding moves must not be blown up into a feature.
        scaled = (vectors - own.mean(axis=0)) / (own.std(axis=0) + 1e-4 * np.abs(own).max() + 1e-30)
        classifier, answers = LogisticRegression(max_iter=200, warm_start=True), []
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for c in _STRENGTHS:
                model = Ridge(alpha=1 / c) if self.is_number else classifier.set_params(C=c)
                model.fit(scaled[self.training], self.values[self.training])
                answers.append(model.predict(scaled))
        return self._best(answers[::-1])

    def _best(self, answers: Sequence[NDArray[Any]]) -> tuple[float, NDArray[Any]]:
        scored = [(self._score(found, self.validation), found) for found in answers]
        return max(scored, key=lambda pair: pair[0])

    def by_ending(self, words: list[Word], symbols: int) -> NDArray[Any]:
        """Answer as the training words do that share the most of these last symbols."""
        seen, usual = defaultdict(list), {}
        for row in self.training.tolist():
            for size in range(min(symbols, len(words[row])) + 1):
                seen[words[row][len(words[row]) - size :]].append(self.values[row])
        for ending, values in seen.items():
            distinct, counts = np.unique(values, return_counts=True)
            usual[ending] = np.mean(values) if self.is_number else distinct[counts.argmax()]
        endings = ((w[max(len(w) - n, 0) :] for n in range(symbols, -1, -1)) for w in words)
        return np.array([usual[next(filter(usual.__contains__, own))] for own in endings])

    def last_symbols(self, words: list[Word]) -> float:
        tables = [self.by_ending(words, symbols) for symbols in range(_MOST_SYMBOLS + 1)]
        return self.tested(self._best(tables)[1])

    def projected(self, vectors: Rows) -> tuple[tuple[float, float, Any], ...]:
        rows = self.test[:_POINTS]
        left, sizes, _ = np.linalg.svd(vectors[rows] - vectors[rows].mean(axis=0), False)
        x, y = np.pad(left * sizes, [(0, 0), (0, 1)])[:, :2].T.tolist()
        return tuple(zip(x, y, self.values[rows].tolist(), strict=True))
