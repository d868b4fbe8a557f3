"""Words on which a model is likely to depart from its specification. Making them costs no query.

Uniform words seldom have a rare label, so every stream is balanced in the specification's labels.
A specification that is only a function is first learned, to guide walks to those labels.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, islice

import numpy as np
from numpy.typing import NDArray

from .._base.codes import Code, Codec, Ints, from_indices
from .._base.hypothesis import Hypothesis
from .._base.labels import LabelTable
from .._base.protocols import Label
from .._regular.checks.listed_words import GivenWords, depth_within, words_up_to
from .._regular.checks.random_words import Mutations, Pumped, Skewed
from .._regular.checks.w_method import RandomWp, Recombined
from .._regular.learners.active import hypotheses
from .._regular.teacher import Check, Teacher
from .._regular.variations import Variations, grouped, in_turn
from .._teacher.budget import Budget, BudgetSpent
from .._teacher.oracle import Oracle

Truth = Callable[[list[Code]], Sequence[Label]]

_AT_ONCE = 256
_KEPT_PER_LABEL = 4000
_GUIDE_STATES, _GUIDE_QUERIES = 400, 30_000
_SHORT_WORDS_IF_RARE = 400_000
_LABELS_SOUGHT = 16


class Suspects:
    """`guide` is a finite automaton that equals the specification, or is as near as was found."""

    def __init__(self, truth: Truth, codec: Codec, rng: np.random.Generator) -> None:
        self._truth, self._codec, self._rng = truth, codec, rng
        self.vary = Variations(codec.letters, rng)
        self.guide = Hypothesis(np.zeros((1, len(codec.letters)), np.intp), np.zeros(1, np.intp))
        self._pool: dict[Label, dict[Code, None]] = defaultdict(dict)

    def keep(self, codes: list[Code]) -> list[Code]:
        """Remember words as parents of others, and return them."""
        for code, label in zip(codes, self._truth(codes), strict=True):
            if len(self._pool[label]) < _KEPT_PER_LABEL:
                self._pool[label][code] = None
        return codes

    def parents(self, longest: float) -> list[list[Code]]:
        groups = ([code for code in group if len(code) <= longest] for group in self._pool.values())
        return list(filter(None, groups))

    def learn_guide(self, budget: Budget, longest: int) -> None:
        """Learn the function from its own labels, until the budget's time ends."""
        codec, width = self._codec, len(self._codec.letters)
        # Where no word so far has shown a second label, a few short ones may have it.
        short = words_up_to(codec.letters, min(depth_within(width, _SHORT_WORDS_IF_RARE), longest))
        own = budget.for_stand_in(_GUIDE_QUERIES)
        oracle = Oracle(lambda ws: self._truth(codec.encode(ws)), codec, own, LabelTable(codec))
        oracle.longest = longest
        checks: list[Check] = [GivenWords(prefixes=False), Mutations(count=2000), RandomWp()]
        checks += Pumped(count=2000), Skewed(count=2000), Recombined()
        with suppress(BudgetSpent):
            while len(self._pool) < 2 and self.keep(list(islice(short, 16 * _AT_ONCE))):
                budget.tick()
            words = list(islice(in_turn(self.parents(longest)), 4 * _AT_ONCE))
            for hypothesis in hypotheses(Teacher(oracle, words, self._rng), "kv", checks):
                self.guide = hypothesis
                if hypothesis.num_states > _GUIDE_STATES:
                    return

    def transitions(self, teacher: Teacher) -> Iterator[Code]:
        """Take each of the guide's transitions, and go on to tell where it led."""
        guide = self.guide.minimal
        cover = [word + letter for word in guide.access for letter in self._codec.letters]
        for suffix in guide.separating_suffixes:
            yield from self.keep([word + suffix for word in cover])
        yield from RandomWp(per_transition=20)._tests(teacher, guide)

    def walks(self, longest: Callable[[], int]) -> Iterator[Code]:
        """Walk the guide at random, but only where a chosen label can still be reached in time."""
        rng, table, outputs = self._rng, self.guide.transitions, self.guide.outputs
        labels = rng.permutation(np.unique(outputs))[:_LABELS_SOUGHT]
        distances = np.array([_distances(table, outputs == label) for label in labels])
        while True:
            lengths = rng.integers(longest() + 1, size=_AT_ONCE)
            goals, states = rng.integers(len(labels), size=(_AT_ONCE, 1)), np.zeros_like(lengths)
            # Half of the words favour some symbols, and so go deep or count far.
            shapes = rng.choice([0.3, 1, 100, 100], (_AT_ONCE, 1))
            weights = rng.gamma(shapes, size=(_AT_ONCE, table.shape[1])) + 1e-9
            rows, ends = np.zeros((_AT_ONCE, lengths.max()), np.intp), np.zeros_like(lengths)
            for step in range(lengths.max()):
                near = distances[goals, table[states]] < (lengths - step)[:, None]
                waits = rng.exponential(size=weights.shape) / weights
                rows[:, step] = np.where(near, waits, np.inf).argmin(axis=1)
                states = table[states, rows[:, step]]
                ends[(step < lengths) & (distances[goals[:, 0], states] == 0)] = step + 1
            inside = np.arange(rows.shape[1]) < ends[:, None]
            yield from self.keep(from_indices(rows[inside], ends))

    def neighbours(self, longest: Callable[[], int]) -> Iterator[Code]:
        """Edit, splice and nest known words. Later ones descend from earlier ones."""
        while parents := self.parents(most := longest()):
            fits = lambda code: len(code) <= most  # noqa: E731
            if not (codes := self.vary.balanced(parents, self._truth, _AT_ONCE, fits)):
                return
            yield from self.keep(codes)

    def pumped(self, longest: Callable[[], int]) -> Iterator[Code]:
        """Repeat parts of known words, mostly in ways that keep their label."""
        random, letters = self.vary.random, self._codec.letters
        runs = (letter * n for n in range(1, longest() + 1) for letter in letters)
        yield from islice(runs, 4 * _AT_ONCE)
        while parents := [sorted(filter(None, g), key=len) for g in self.parents(longest())]:
            if not (parents := list(filter(None, parents))):
                return
            # Short words have few ways to be pumped, and leave the most room.
            seeds = [
                g[int(len(g) * random.random() ** 4)]
                for g in random.choices(parents, k=8 * _AT_ONCE)
            ]
            pumps = list(dict.fromkeys(map(self.vary.pump, seeds)))
            once, often = (self._truth([pump.word(n) for pump in pumps]) for n in (1, 3))
            loops = [one == other for one, other in zip(once, often, strict=True)]
            kept = in_turn(grouped(compress(pumps, loops), compress(once, loops)))
            codes: list[Code] = []
            for pump in chain(islice(kept, _AT_ONCE), pumps[: _AT_ONCE // 8]):
                most = pump.most(longest())
                code = pump.word(random.choice([most, random.randint(1, most)]))
                codes += code, self.vary.edit(code)
            yield from codes

    def shrunk(self, code: Code) -> list[Code]:
        """Return shorter words in random order, half of them with this one's label if there are."""
        random, size, guide = self.vary.random, len(code), self.guide
        spans = [(i, j) for i in range(size) for j in range(i + 1, size + 1)] if size < 40 else []
        spans += [(i, i + 1) for i in range(size)]
        cuts = (sorted(random.sample(range(size + 1), 2)) for _ in range(2 * _AT_ONCE))
        spans += [(i, j) for i, j in cuts]
        found = [word for i, j in spans for word in (code[:i] + code[j:], code[i:j])]
        for i, j in random.sample(spans, min(len(spans), _AT_ONCE)):
            patch = "".join(random.choices(self._codec.letters, k=random.randint(1, 3)))
            found += code[:i] + patch + code[j:], code[:i] + patch
        for _ in range(min(size**2, 12 * _AT_ONCE)):
            found.append(self.vary.pump(code).word(0))
        for _ in range(min(size**2, 4 * _AT_ONCE)):  # two long stretches, such as a nest's sides
            length = random.randint(1, max(size // 3, 1))
            i, j = sorted(random.choices(range(size - length + 1), k=2))
            found.append(code[:i] + code[i + length : j] + code[j + length :])
        # The specification cannot tell a prefix from the shortest way to its state.
        ways = dict(zip(guide.states(guide.access).tolist(), guide.access, strict=True))
        states = guide.states([code[:i] for i in range(size + 1)]).tolist()
        found += [ways[state] + code[i:] for i, state in enumerate(states)]
        found = [word for word in dict.fromkeys(found) if len(word) < size]
        random.shuffle(found)
        (own, *labels) = self._truth([code, *found])
        return list(in_turn(grouped(found, (label == own for label in labels))))


def _distances(table: Ints, goals: NDArray[np.bool_]) -> Ints:
    """The length of a shortest word from each state to a goal; very large where there is none."""
    distances = np.where(goals, 0, 1 << 30)
    while ((nearer := distances[table].min(axis=1) + 1) < distances).any():
        distances = np.minimum(distances, nearer)
    return distances
