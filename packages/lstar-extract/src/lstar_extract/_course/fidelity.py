"""Agreement between two labellings, and the rule that says which test words count.

Two things can flatter a machine. It can have memorised test words that its learner asked. And if
those are left out, the easy ones remain, because a learner asks where the model is hard. So every
test word counts, and the unasked ones guard against memorising.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.codes import Ints
from .._base.protocols import Label

_Z = NormalDist().inv_cdf(0.975)
_GUARDING_WORDS = 30
# Memorising so few moves a coin by 5 points at most, where the interval is over 30 points wide.
_HARMLESS_SHARE = 0.1

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Fidelity:
    """Agreement with a reference, usually the model, on distinct words.

    Attributes:
        rate: The share of the words on which the two agree.
        low: The lower end of Wilson's 95% interval for `rate`.
        high: Its upper end.
        majority: The share of the reference's commonest label: what one state would score.
        count: The number of words. With 0, nothing was measured: `rate` and `majority` are NaN,
            and the interval is 0 to 1.
        basis: "all" if every word counts, or "unasked" if only those that learning never asked.
    """

    rate: float
    low: float
    high: float
    majority: float
    count: int
    basis: Literal["all", "unasked"] = "all"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fidelity) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[float, ...]:
        """Leaves out the NaNs of an unmeasured fidelity, which would differ from themselves."""
        return (self.rate, self.low, self.high, self.majority, self.count) if self.count else ()

    def __str__(self) -> str:
        if not self.count:
            return "not measured"
        return (
            f"{self.rate:.4f} (95%: {self.low:.4f} to {self.high:.4f}; majority "
            f"{self.majority:.4f}; {self.count:,} {'unasked ' * (self.basis == 'unasked')}words)"
        )


UNMEASURED = Fidelity(rate=math.nan, low=0.0, high=1.0, majority=math.nan, count=0)


def agreement(reference: Sequence[Label], other: Sequence[Label]) -> Fidelity:
    """Compare two labellings of the same words."""
    return _agreement(*numbered(reference, other))


def numbered(*labellings: Iterable[Label]) -> list[Ints]:
    """Return labellings as label ids, which are equal where the labels are."""
    ids: dict[Label, int] = {}
    return [np.array([ids.setdefault(y, len(ids)) for y in some], np.intp) for some in labellings]


def _agreement(truth: Ints, found: Ints) -> Fidelity:
    if not (count := len(truth)):
        return UNMEASURED
    rate = int((truth == found).sum()) / count
    pull = _Z**2 / count
    centre = (rate + pull / 2) / (1 + pull)
    spread = _Z * math.sqrt(rate * (1 - rate) / count + pull / (4 * count)) / (1 + pull)
    return Fidelity(
        rate=rate,
        low=0.0 if rate == 0 else centre - spread,
        high=1.0 if rate == 1 else centre + spread,
        majority=int(np.bincount(truth).max()) / count,
        count=count,
    )


class Exam:
    """The model's label ids for some test words, and which of the words learning `asked`.

    The last `fresh` words were drawn after learning, and only strengthen the guard. A machine is
    known by `found`, its label id for each word.
    """

    def __init__(self, truth: Ints, asked: NDArray[np.bool_], fresh: int = 0) -> None:
        self.truth, self.asked = truth, asked
        self.tested = np.arange(len(truth)) < len(truth) - fresh

    def on(self, words: NDArray[np.bool_], found: Ints) -> Fidelity:
        """Return the plain agreement on the marked words."""
        return _agreement(self.truth[words], found[words])

    def unasked(self, found: Ints) -> Fidelity:
        return replace(self.on(~self.asked, found), basis="unasked")

    def score(self, found: Ints, bits: float) -> Fidelity:
        """Return the fidelity of a machine that takes `bits` more to spell out than one state."""
        whole, unasked = self.on(self.tested, found), self.unasked(found)
        if unasked.count >= _GUARDING_WORDS:
            return unasked if unasked.high < whole.rate else whole
        if not bits or self.asked.sum() <= _HARMLESS_SHARE * whole.count:
            return whole
        # Learning words by heart saves no bits, so a machine that saves some has found a rule.
        labels = max(2, len(np.union1d(self.truth, found)))
        ours, constant = (
            error_bits(whole.count, round(whole.count * (1 - rate)), labels)
            for rate in (whole.rate, whole.majority)
        )
        return whole if bits + ours < constant else UNMEASURED

    def by(self, keys: Sequence[Key], found: Ints) -> dict[Key, Fidelity]:
        """Return the fidelity on the test words of each key, each with its own unasked words."""
        places: dict[Key, list[int]] = {}
        for place in np.flatnonzero(self.tested).tolist():
            places.setdefault(keys[place], []).append(place)
        return {
            key: Exam(self.truth[some], self.asked[some]).score(found[some], 0)
            for key, some in places.items()
        }


def error_bits(total: int, errors: int, labels: int) -> float:
    """Return the bits that say which of `total` words a machine mislabels, and their labels."""
    nats = math.lgamma(total + 1) - math.lgamma(errors + 1) - math.lgamma(total - errors + 1)
    return nats / math.log(2) + errors * math.log2(max(labels, 2) - 1)
