"""The descriptions and the questions that several built-in reports share."""

from dfa_experiments._api.views import Answer
from dfa_experiments._studies._shared.comparison import OF_TRAINING

IN_CONTEXT = (
    "Each prompt shows a few walks through a new random automaton, as states and actions in turn. "
    "These are the demonstrations. A last walk follows, the query, in which each next state must "
    "be predicted. Unless a setting says otherwise, training never sees a test automaton, so its "
    "transitions have to be read from the prompt."
)
EXTRACTION = (
    "A small transformer T is trained to tell the words of a regular language L from other words. "
    "An automaton A is then extracted from T alone, and the two are compared on held-out words."
)

REACHES_CEILING = Answer(
    title="Does the model come within one percentage point of the ceiling?",
    metric="accuracy*",
    reaches="ceiling*",
    margin=0.01,
)
MOST_ACCURATE = Answer(
    title="Which model is the most accurate?",
    metric="accuracy*",
    also=("parameters",),
    over=OF_TRAINING,
)
LEARNS_LANGUAGE = Answer(
    title="Is the transformer right on at least 90% of held-out words, and more often than one "
    "constant answer?",
    metric="C(L,T)",
    reaches=0.9,
    beats="L's majority",
)


def is_faithful(
    whose: str = "the extracted automaton", prefix: str = "", majority: str = "T's majority"
) -> Answer:
    """A transformer that nearly always gives one label must not count as a success."""
    return Answer(
        title=f"Does {whose} agree with the transformer on at least 99% of held-out words, and "
        "more often than one constant answer?",
        metric=f"{prefix}C(T,A)",
        reaches=0.99,
        beats=majority,
        also=(f"{prefix}states",),
    )
