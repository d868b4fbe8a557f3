"""Queries for next-symbol distributions: the prefixes asked, and which learning has seen."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from .._base.codes import Code, Codec, Ints
from .._base.errors import ExtractionError
from .._base.protocols import Model, Predictor, Rows
from .budget import Budget
from .source import Source

IMPOSSIBLE = -1
"""The node of a word that takes a step of probability 0. Its row is all zeros."""

# Total variations. A network's answers move with the shape of its batch, most of all in bfloat16.
_SAME, _SAME_IF_COARSE = 1e-3, 0.05
_SLACK = 0.005  # of a sum of probabilities; covers a softmax in bfloat16


class Distributions:
    """A cache holds little-endian float64 in base64: sorted symbols, the end, and the outside."""

    mark, noun = b"L*pr", "distribution"

    def __init__(self, codec: Codec, coarse: Callable[[], bool] = bool) -> None:
        size = len(codec.alphabet)
        self._to_file = np.array([*sorted(range(size), key=codec.alphabet.__getitem__), -2, -1])
        self._from_file = np.argsort(self._to_file % (size + 2))
        self._coarse = coarse

    def text(self, answer: Any) -> str:
        return b64encode(answer[self._to_file].astype("<f8").tobytes()).decode()

    def answer(self, text: str) -> Any:
        row = np.frombuffer(b64decode(text), "<f8").reshape(len(self._from_file))
        if not abs(row[:-1].sum() - 1) < 1e-9:
            raise ValueError("a stored distribution does not sum to 1")
        return row[self._from_file]

    def same(self, one: Any, other: Any) -> bool:
        distance = np.abs(one - other)[:-1].sum() / 2
        return bool(distance <= _SAME or (distance <= _SAME_IF_COARSE and self._coarse()))

    def shown(self, answer: Any) -> str:
        return np.array2string(answer[:-1], precision=3, threshold=8, separator=", ")


class PrefixOracle(Source):
    """Pays for each prefix once, and numbers it as a node. A node's parent is always a node.

    A plain function is never asked what follows a step of probability 0.
    """

    def __init__(self, model: Model, codec: Codec, budget: Budget) -> None:
        wanted = (
            "a function from a list of prefixes to their next-symbol probabilities, or an adapter "
            "such as HuggingFaceLanguageModel"
        )
        answers = Distributions(codec, getattr(model, "_is_coarse", bool))
        super().__init__(model, codec, budget, answers, wanted)
        self.is_network = isinstance(model, Predictor)
        if isinstance(model, Predictor):
            self._function = partial(model._predict, codec.alphabet)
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
            if not Distributions(self.codec).same(first, second):
                raise ExtractionError(
                    f"The model gave the empty prefix {self._format.shown(first)} and then "
                    f"{self._format.shown(second)}. No automaton can match that: turn off dropout "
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
        return list(np.column_stack([_as_probabilities(rows, batch, self.codec), outside]))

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


def _as_probabilities(answer: Any, batch: Sequence[Code], codec: Codec) -> Rows:
    """Return the answer as rows [prefixes, symbols + 1] that sum to 1, or say what is wrong."""
    rows = _as_table(answer, len(batch), len(codec.letters))

    def first(faulty: Any) -> str:
        place = int(np.argmax(faulty))
        shown = np.array2string(rows[place], precision=4, threshold=8, separator=", ")
        return f"{shown} for the prefix {codec.decode([batch[place]])[0]!r:.200}"

    if (nan := np.isnan(rows).any(axis=1)).any():
        raise ExtractionError(
            f"The model returned NaN: {first(nan)}. Check its weights and precision, and how it "
            "treats such a prefix."
        )
    if (negative := (rows < 0).any(axis=1)).any():
        logarithms = (rows <= 0).all() and np.allclose(np.exp(rows).sum(axis=1), 1, atol=_SLACK)
        kind, cure = ("log-probabilities", "exp") if logarithms else ("logits", "a softmax")
        raise ExtractionError(
            f"The model returned {first(negative)}. Those look like {kind}, and extraction needs "
            f"probabilities: apply {cure} to them."
        )
    sums = rows.sum(axis=1)
    if (off := ~(np.abs(sums - 1) <= _SLACK)).any():
        raise ExtractionError(
            f"The model returned {first(off)}, which sums to {sums[off][0]:.4g} and not to 1. If "
            "those are logits, apply a softmax. If other tokens have the rest, divide by the sum."
        )
    return np.asarray(rows / sums[:, None])


def _as_table(answer: Any, count: int, symbols: int) -> Rows:
    wanted = (
        f"[{count}, {symbols + 1}]: a row for each prefix, with the probability of each symbol in "
        "the alphabet's order, and that of the end of the word last"
    )
    if hasattr(answer, "detach"):
        answer = answer.detach().cpu().double()
    try:
        rows = np.array(answer if not hasattr(answer, "numpy") else answer.numpy(), np.float64)
    except (TypeError, ValueError, RuntimeError):
        raise ExtractionError(
            f"The model returned {answer!r:.80}. It must return an array {wanted}."
        ) from None
    if rows.shape == (count, symbols + 1):
        return rows
    hint = {
        (count,): " For a model that labels words, use extract.",
        (count, symbols): " If its words never end, add a column of zeros.",
    }.get(rows.shape, "")
    raise ExtractionError(
        f"The model returned shape {list(rows.shape)}, and must return {wanted}.{hint}"
    )
