"""Agreement between two labellings of the same words, with Wilson's interval."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from .._base.protocols import Label

_Z = NormalDist().inv_cdf(0.975)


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
    """

    rate: float
    low: float
    high: float
    majority: float
    count: int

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
            f"{self.rate:.4f} (95%: {self.low:.4f} to {self.high:.4f}; "
            f"majority {self.majority:.4f}; {self.count:,} words)"
        )


UNMEASURED = Fidelity(rate=math.nan, low=0.0, high=1.0, majority=math.nan, count=0)


def agreement(reference: Sequence[Label], other: Sequence[Label]) -> Fidelity:
    """Compare two labellings of the same words."""
    count = len(reference)
    if not count:
        return UNMEASURED
    rate = sum(one == two for one, two in zip(reference, other, strict=True)) / count
    pull = _Z**2 / count
    centre = (rate + pull / 2) / (1 + pull)
    spread = _Z * math.sqrt(rate * (1 - rate) / count + pull / (4 * count)) / (1 + pull)
    return Fidelity(
        rate=rate,
        low=0.0 if rate == 0 else centre - spread,
        high=1.0 if rate == 1 else centre + spread,
        majority=max(Counter(reference).values()) / count,
        count=count,
    )
