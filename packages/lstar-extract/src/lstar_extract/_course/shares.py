"""The shares of the budget, in the order in which they are spent.

Each is a share of what is left at that moment, inside whatever share encloses it. It is a limit:
what a step leaves unused goes to the later ones. Use one as `budget.share(**SHARE)`.
"""

from typing import TypedDict


class Share(TypedDict, total=False):
    """Fractions of the remaining time and queries. One that is left out is 1."""

    time: float
    queries: float


# Before learning, for every method.

# Enough for a narrow interval, but a slow model must still get to learn.
TEST_WORDS = Share(time=0.25, queries=0.25)
# An active learner gains more from words of its own choice than from more given ones.
OTHER_WORDS = Share(time=0.4, queries=0.4)
# The passive learner has nothing else to ask, and needs time only to fit.
OTHER_WORDS_PASSIVE = Share(time=0.8, queries=0.8)
# Out of those: a little over their fifth, since the choice suffers first from too few words.
VALIDATION_WORDS = Share(time=1 / 3, queries=1 / 3)

# Kept back from learning.

# For confirming errors against a target. It is the same without one, which so changes no automaton.
RESERVED_QUERIES = 0.03
# With the fresh and the longer words.
MOST_RESERVED_QUERIES = 0.12
# For the last calls of the model, and for scoring.
RESERVED_TIME = 0.06
# A model with a large cost for each call needs more, for the few calls after learning.
MOST_RESERVED_TIME = 0.25
# Very long words make the steps that cannot be interrupted, and the scoring, take seconds.
MOST_TIME_FOR_PASSES = 0.5

# After learning, out of the reserve. Each step leaves about as much to every later one.

ENDLESS_GROWTH = Share(time=0.25, queries=0.3)
NEW_VALIDATION_WORDS = Share(time=0.25, queries=0.3)
FRESH_WORDS = Share(time=0.5, queries=0.6)
LONGER_WORDS = Share(time=0.6, queries=0.7)
# The words on which automaton and target differ; the other half lists all short words.
SUSPECTED_ERRORS = Share(time=0.5, queries=0.5)
