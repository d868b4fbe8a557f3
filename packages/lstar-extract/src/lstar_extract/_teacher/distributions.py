"""Queries for next-symbol distributions: the prefixes asked, and which learning has seen."""

from collections.abc import Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from .._base.codes import Code, Codec, Ints
from .._base.errors import ExtractionError
from .._base.protocols import Model, Predictor, Rows
from .answer_formats import Distributions
from .budget import Budget
from .probabilities import as_probabilities
from .source import Source

IMPOSSIBLE = -1
"""The node of a word that takes a step of probability 0. Its row is all zeros."""

# Total variations. A network's answers move with the shape of its batch, most of all in bfloat16.
_SAME_FUNCTION = 1e-3
_SAME_NETWORK = 0.05


class PrefixOracle(Source):
    """Pays for each prefix once, and numbers it as a node. A node's parent is always a node.

    A plain function is never asked what follows a step of probability 0.
    """

    _gives_labels = False

    def __init__(self, model: Model, codec: Codec, budget: Budget) -> None:
        wanted = (
            "a function from a list of prefixes to their next-symbol probabilities, or an adapter "
            "such as HuggingFaceLanguageModel"
        )
        super().__init__(model, codec, budget, wanted)
        self.is_network = isinstance(model, Predictor)
        if isinstance(model, Predictor):
            self._function = partial(model._predict, codec.alphabet)
        self.format = Distributions(codec, _SAME_NETWORK if self.is_network else _SAME_FUNCTION)
        self.codes: list[Code] = []
        self.nodes: dict[Code, int] = {}
        # The last row and flag are spare, and serve `IMPOSSIBLE`.
        self._answers: Rows = np.zeros((1024, len(codec.letters) + 2))
        self.seen = np.zeros(1024, bool)
        """Whether a learner, a check or the choice of an automaton has used each node."""

    @property
    def rows(self) -> Rows:
        """Each node's distribution, with the end of the word last."""
        return self._answers[:, :-1]

    @property
    def outside(self) -> Rows:
        """The probability that an adapter's model gave to tokens outside the alphabet."""
        return self._answers[:, -1]

    def start(self) -> None:
        """Ask the empty prefix whatever the budget, and raise if a second answer differs."""
        for first in self._obtain_at_once([""], self._keep).values():
            (second,) = self._send([""])
            if not Distributions(self.codec, _SAME_FUNCTION).same(first, second):
                raise ExtractionError(
                    f"The model gave the empty prefix {self.format.shown(first)} and then "
                    f"{self.format.shown(second)}. No automaton can match that: turn off dropout "
                    "and sampling (model.eval()), and keep no state between calls."
                )

    def extend(self, codes: Sequence[Code]) -> Ints:
        """Return the nodes of possible words whose parents are nodes. Raises `BudgetSpent`."""
        self.budget.tick()
        self._obtain([c for c in dict.fromkeys(codes) if c not in self.nodes], self._keep)
        return self.find(codes)

    def find(self, codes: Sequence[Code]) -> Ints:
        """Return each word's node, or `IMPOSSIBLE` if it has none, without asking the model."""
        return np.fromiter(map(self.nodes.get, codes, repeat(IMPOSSIBLE)), np.intp, len(codes))

    def follow(self, codes: Sequence[Code]) -> Ints:
        """Return the words' nodes, asking for their prefixes as far as those are possible."""
        self.budget.tick()
        ends = {code: self._known(code) for code in codes if code not in self.nodes}
        if self.is_network:
            # Side by side in a batch, the prefixes of a word share one forward pass.
            wanted = (c[:n] for c, known in ends.items() for n in range(known + 1, len(c) + 1))
            self._obtain(list(dict.fromkeys(wanted)), self._keep)
            return self.find(codes)
        while ends:
            parents = self.find([code[:known] for code, known in ends.items()])
            possible = self.rows[parents, [ord(code[known]) for code, known in ends.items()]] > 0
            ends = {c: n + 1 for (c, n), go in zip(ends.items(), possible, strict=True) if go}
            self.extend([code[:known] for code, known in ends.items()])
            ends = {code: known for code, known in ends.items() if known < len(code)}
        return self.find(codes)

    def ask(self, codes: Sequence[Code]) -> Rows:
        """Return the words' distributions to a learner. One that is too long to ask gets NaNs."""
        longest = self.longest
        reached = np.array([longest is None or len(code) <= longest for code in codes], bool)
        nodes = np.full(len(codes), IMPOSSIBLE)
        nodes[reached] = self.follow([c for c, fits in zip(codes, reached, strict=True) if fits])
        self.see(nodes)
        # That a word is impossible was read from the last of its prefixes that is not.
        barred = [codes[place] for place in np.flatnonzero(reached & (nodes < 0)).tolist()]
        self.see(self.find([code[: self._known(code)] for code in barred]))
        return np.where(reached[:, None], self.rows[nodes], np.nan)

    def see(self, nodes: Ints) -> None:
        """Mark nodes, and so all their prefixes, as used by learning."""
        while len(nodes := np.unique(nodes[(nodes >= 0) & ~self.seen[nodes]])):
            self.seen[nodes] = True
            nodes = self.find([self.codes[node][:-1] for node in nodes.tolist()])

    def _known(self, code: Code) -> int:
        """The length of the longest prefix that is a node."""
        low, high = 0, len(code)
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if code[:middle] in self.nodes else (low, middle - 1)
        return low

    def _read(self, answer: Any, batch: Sequence[Code]) -> list[Rows]:
        rows, outside = answer if self.is_network else (answer, np.zeros(len(batch)))
        return list(np.column_stack([as_probabilities(rows, batch, self.codec), outside]))

    def _keep(self, codes: Sequence[Code], answers: list[Rows]) -> None:
        while len(self.codes) + len(codes) >= len(self._answers):
            self._answers = np.concatenate([self._answers, np.zeros_like(self._answers)])
            self.seen = np.concatenate([self.seen, np.zeros_like(self.seen)])
        nodes, stored = self.nodes, self._answers
        for code, answer in zip(codes, answers, strict=True):
            parent = nodes.get(code[:-1])
            # A forward pass runs on past an impossible step, and a cache may hold a word whose
            # parent the budget did not reach.
            if not code or (parent is not None and stored[parent, ord(code[-1])] > 0):
                stored[len(self.codes)] = answer
                self.codes.append(code)
                nodes[code] = len(self.codes) - 1
