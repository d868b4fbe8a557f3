"""Stated limits: each turns minutes of work, or all the memory, into a quick refusal."""

from dataclasses import dataclass

from ._errors import AutomatonError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    advice: str

    def check(self, amount: int, subject: str) -> None:
        if amount > self.most:
            raise AutomatonError(
                f"{subject} passes the limit of {self.most:,} {self.unit}. {self.advice}"
            )


STATES = Limit(2_000_000, "states", "Minimise the parts first, or use smaller ones.")
TRANSITIONS = Limit(50_000_000, "transitions", "Use fewer states or a smaller alphabet.")
SYMBOLS_RETURNED = Limit(50_000_000, "symbols in one result", "Ask for fewer or shorter words.")
COUNT_BYTES = Limit(1_000_000_000, "bytes of path counts", "Minimise it or use shorter words.")
