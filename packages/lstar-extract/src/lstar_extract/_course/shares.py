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

# With `memory=True`, before the method.

# The finite learner must keep most of its budget, in case no memory helps.
MEMORY = Share(time=0.4, queries=0.15)
# Inside that: each of several rounds of words, and the search for steps. Controls get the rest.
MEMORY_WORDS, FINDING_MEMORIES = Share(time=0.1, queries=0.3), Share(time=0.6)
# They are long, so a network takes its time over them.
DEEP_WORDS = Share(time=0.15, queries=0.12)
# A model that follows its memory at every depth leaves the finite learner only a ladder to find.
AFTER_MEMORY = Share(time=0.1, queries=0.9)
# Otherwise it leaves a little for validation words, and for words on which the two machines differ.
BEFORE_THE_DUEL, DUEL_VALIDATION = Share(time=0.97, queries=0.95), Share(time=0.5, queries=0.7)

# The methods `auto`, `direct`, `whitebox` and `surrogate`.

# The surrogate's: one pass over each set of words, with queries left over for validation.
TEST_REPRESENTATIONS = Share(time=0.15, queries=0.25)
TRAINING_REPRESENTATIONS = Share(time=0.15, queries=0.9)
# A surrogate that has not settled is not worth learning.
DISTILLING = Share(time=0.65)
# A learner that may prove exact gets nearly everything, but for the fitting that would follow.
LEARNING = Share(time=0.85, queries=0.9)
# Where nothing is pruned, only validation and merging follow.
LEARNING_ALONE = Share(time=0.92, queries=0.93)
# Inside `LEARNING`: early, so that Ctrl-C finds a small automaton, and brief, as it seldom wins.
EARLY_MERGING = Share(time=0.05)
# After this, `auto` starts no round if it still errs on validation words: fitting gains more.
BEFORE_FITTING = Share(time=0.45, queries=0.42)
# But fitting gains nothing on a hypothesis with too few words for each transition.
IF_TOO_LARGE_TO_FIT = Share(time=0.7, queries=0.7)
# A learner that ended this small had a slow model, and merging asks it nothing.
LATE_MERGING = Share(time=0.5)
# The choice needs a few thousand words to see a difference of half a point.
MORE_VALIDATION = Share(time=0.2, queries=0.25)
# Where no more words are fitted afterwards, it may have every query.
MORE_VALIDATION_ALONE = Share(time=0.6)
# Labelling words to fit and searching on them gain about as much.
FITTING_WORDS = Share(time=0.45)
# Inside each of those three: the rest labels the words.
DRAWING_WORDS = Share(time=0.5)
# Each size is pruned from the one above, so every step must leave time for the smaller ones.
PRUNING_LARGE = Share(time=0.65)
PRUNING_SMALL = Share(time=0.6)
# The user's cap matters more than the readable size, which gets the rest.
IMPROVING_AT_THE_CAP = Share(time=0.7)
# In the method `passive`, local search only mends what merging has found.
PASSIVE_MERGING = Share(time=0.6)
# For a method's last stage.
REST = Share()

# After learning, out of the reserve. Each step leaves about as much to every later one.

NEW_VALIDATION_WORDS = Share(time=0.25, queries=0.3)
ENDLESS_GROWTH = Share(time=0.25, queries=0.3)
FRESH_WORDS = Share(time=0.5, queries=0.6)
LONGER_WORDS = Share(time=0.6, queries=0.7)
# The words on which automaton and target differ; the other half lists all short words.
SUSPECTED_ERRORS = Share(time=0.5, queries=0.5)

# The searches of `verify`, in their order. Shrinking follows each.

SEARCHES = {
    # Each further length costs as much as all before it, so these get the leftovers too.
    "short words": Share(time=0.05, queries=0.05),
    "given words": Share(time=0.2, queries=0.25),
    # Enough for a bound below a tenth of a percent. The other searches find more errors.
    "sampling": Share(time=0.12, queries=0.1),
    "transitions": Share(time=0.3, queries=0.25),
    "pumped words": Share(time=0.2, queries=0.2),
    "walks": Share(time=0.25, queries=0.3),
    "edits and splices": Share(time=0.3, queries=0.3),
    "near errors": Share(time=0.3, queries=0.35),
    # It finds a shorter way to a known error, where shrinking finds only a part of the word.
    "learning": Share(time=0.55, queries=0.65),
    "families": Share(time=0.6, queries=0.6),
    "more short words": Share(time=0.8, queries=0.9),
    "shrinking": Share(time=0.5, queries=0.5),
}
# Inside "transitions". A function costs no queries, and is mostly quick.
LEARNING_THE_SPECIFICATION = Share(time=0.6)

# A probabilistic automaton. Without a limit, queries are shares of the usual number.

# Sampled words are both the test and the best training data, so they get the most.
SAMPLING_TIME, SAMPLING_QUERIES = 0.45, 0.6
# Out of those: a little over the fifth that they would be among sampled words.
GIVEN_TEST_PREFIXES = Share(time=0.3, queries=0.3)
# The other half is for the local search, which wins wherever the model is no automaton.
ACTIVE_LEARNING = Share(time=0.5)
# Out of that: the words that show whether answers repeat, and the tolerant learners. They only
# prepare other steps, and so each gets few queries too.
WIDENING, ROUGH_LEARNING, SIDE_QUERIES = Share(time=0.2), Share(time=0.3), 0.1
# What the walks of the exact learner find takes time and queries to mend.
WALKS = Share(time=0.5, queries=0.7)
# Each further word also lengthens every pass of the search.
MORE_SAMPLES = Share(time=0.3)
# The least and the most that the search leaves to scoring, which cannot be cut short.
SCORING_TIME = 0.2, 0.7
