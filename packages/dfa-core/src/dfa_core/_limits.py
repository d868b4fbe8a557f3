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
COUNT_WORK = Limit(100_000_000_000, "bytes of arithmetic", "Minimise it or use shorter words.")

_BLOW_UP = "Its DFA would be too large to build: shorten or split what it must remember."
NEW_SUBSETS = Limit(300_000, "states more than the NFA has", _BLOW_UP)
SUBSET_STEPS = Limit(30_000_000, "steps of the subset construction", _BLOW_UP)

REGEX_NESTING = Limit(100, "nested groups", "Keep the language as an automaton, or split it.")
REGEX_LENGTH = Limit(1_000_000, "characters", "Keep the language as an automaton.")
REGEX_SIZE = Limit(1_000_000, "nodes once its repeats are written out", "Lower the counts.")

LABEL_NESTING = Limit(20, "nested tuples and sets", "Flatten it.")

FILE_BYTES = Limit(256 * 2**20, "bytes in a file", "Split it, or minimise the automaton.")
DOT_LABEL_BYTES = Limit(16_000, "bytes that Graphviz reads in a label", "Save it as JSON.")

_TOO_DENSE = "Minimise it, hide the dead state, or save it as JSON or DOT."
DRAWN_STATES = Limit(500, "states in a picture", _TOO_DENSE)
DRAWN_EDGES = Limit(5_000, "merged edges in a picture", _TOO_DENSE)

_OUT_OF_REACH = "Lower the target or the samples, or add demonstrations."
WALKED_STEPS = Limit(32_000_000, "steps in all", _OUT_OF_REACH)
DEMONSTRATION_STEPS = Limit(100_000, "steps a demonstration", _OUT_OF_REACH)
