"""The names, descriptions, questions and terms that the built-in reports share."""

from dfa_experiments._api.views import Answer, Comparison, Curves, Table

MODEL_NAMES = {
    "transformer-52k": "Transformer",
    "conv-attention": "Conv-attention",
    "lstm-68k": "Small LSTM",
    "lstm-531k": "Large LSTM",
    "rnn-68k": "Elman RNN",
    "gru": "GRU",
    "mamba2": "Mamba-2",
    "deltanet": "DeltaNet",
    "deltaproduct": "DeltaProduct",
}

# The settings on which a task's baselines do not depend.
OF_TRAINING = (
    *("model", "model.*", "curriculum", "curriculum.*", "lr", "schedule", "warmup_steps"),
    *("weight_decay", "clip_norm", "batch_size", "epochs", "max_steps", "validate_every"),
    *("stage_gap", "gap", "precision"),
)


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
BEATS_BASELINES = Answer(
    title="Does the model beat every baseline?",
    metric="accuracy*",
    beats="baseline *: accuracy*",
)
BY_TASKS = Comparison(title="Models by tasks", over=OF_TRAINING, baseline="baseline *: accuracy*")
OF_THE_MODEL = (*OF_TRAINING, "parameters", "snapshot")
SEEN, RENAMED = "test rows seen in training", "renamed training automata"
OVERLAP = Table(
    title="Overlap",
    metrics=(RENAMED, f"{SEEN}*"),
    pool=OF_THE_MODEL,
    note="A model can get a row that it has seen right from memory. A test automaton counts as "
    "renamed if it is a training automaton with other names for its states and actions. With "
    "task.disjoint=renaming there are none.",
)
OF_THE_TASK = ("task", "task.*", "test", "test.*")
BY_LENGTH = Curves(
    title="Accuracy against length",
    names=("accuracy by length*",),
    x="length",
    y="accuracy",
    by=OF_THE_TASK,
    band=True,
    note="A line is the mean over the seeds, in a band from the lowest to the highest. Unless the "
    "task gives the lengths of its inputs, a length is the number of tokens read so far. If a test "
    "has only longer inputs than training, the shorter ones are those of the validation data.",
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


_SHARED = {
    "preset quick": "It is sized to run in minutes on a laptop. What fails here may succeed with "
    "the preset paper, which trains and measures at full size.",
    "L*": "Angluin's algorithm, which learns an automaton by asking about words.",
    "frontier": "The best automaton that an extraction found at each size.",
}

SEQUENCE_TERMS = _SHARED | {
    "#S#A": "The in-context task whose automata have # states (S) and # actions (A). Other names "
    "of this form give other sizes, and a + mixes them.",
    "regbench": "The benchmark in which a prompt lists strings from a random automaton whose "
    "states are never shown, and the model predicts each next letter.",
    "language-model": "The task of predicting the next symbol in words that one probabilistic "
    "automaton writes.",
    "parity": "The task of saying whether the number of 1s so far is even.",
    "arithmetic-#": "The task of evaluating an arithmetic expression modulo #.",
    "S#": "The task of multiplying permutations of # things.",
    "A#": "The task of multiplying even permutations of # things.",
    "Z#": "The task of adding numbers modulo #.",
    "Conv-attention": "A small transformer with a short convolution before its attention.",
    "curriculum": "Training on an easier task, which the setting names, before the real one.",
    "model.negative": "Whether the eigenvalues of a linear recurrent model's transitions may be "
    "negative.",
    "model.householders": "The number of reflections that DeltaProduct applies for each token.",
    "model.ngram_heads": "The number of n-gram heads, each of which averages what followed "
    "earlier occurrences of the last few tokens.",
    "task.hidden": "The chance that a state of the query is hidden from the model.",
    "task.noise": "The chance that a demonstration shows a wrong state.",
    "task.table_in_prompt": "Whether the prompt lists every transition outright.",
    "query_length": "The steps in the query; none stands for the task's own number.",
    "lr": "The learning rate.",
    "exact match": "The share of test rows in which every scored position is right.",
    "unclear": "The 95% interval of the difference lies on both sides, so these test rows and "
    "seeds do not settle the question.",
    "ceiling": "The accuracy, on the same test data, of the baseline that no model can be expected "
    "to beat. On the in-context task that is the table solver. It can be under 100%, because a "
    "query may use a transition that the prompt has not shown.",
    "solver": "A program that looks each state and action up among the transitions that the "
    "prompt has shown so far.",
    "teacher-forced": "Given the true earlier states at each step, whatever was predicted there.",
    "free-running": "Going on from its own predictions, so that one mistake can cause more.",
    "#-gram": "A baseline that counts runs of # tokens in the prompt, and needs no training.",
    "TVD": "Total variation distance: the share of the probability that two distributions over "
    "the next symbol place differently. 0 is a perfect match, and 1 is the worst.",
    "Moore machine": "An automaton that gives an output in each state.",
    "fidelity": "The share of words on which the extracted automaton gives the model's answer, "
    "among the test words. Those that the extraction never asked guard it against memorising.",
    "majority rate": "What an automaton of one state scores, by always giving the model's "
    "commonest answer.",
}

EXTRACTION_TERMS = _SHARED | {
    "tomita-1": "The words of 1s alone.",
    "tomita-2": "The repetitions of 10.",
    "tomita-3": "The words with no odd run of 0s anywhere after an odd run of 1s.",
    "tomita-4": "The words of 0s and 1s without 000.",
    "tomita-5": "The words with an even number of 0s and of 1s.",
    "tomita-6": "The words whose numbers of 0s and of 1s differ by a multiple of 3.",
    "tomita-7": "The words of the form 0*1*0*1*.",
    "mod-#": "The binary numbers that are multiples of #.",
    "d#": "Balanced brackets, at most # deep.",
    "parity": "The words with an even number of 1s.",
    "DFA": "A deterministic finite automaton, which accepts or rejects each word.",
    "surrogate": "A recurrent network D that is trained to imitate the transformer. L* then "
    "learns the automaton from it.",
    "auto": "The default method of lstar-extract, which asks the transformer itself.",
    "C(L,T)": "The transformer's accuracy: the share of held-out words on which the language L "
    "and the transformer T agree.",
    "C(T,A)": "The fidelity: the share of held-out words on which the transformer T and the "
    "extracted automaton A agree. Those that the extraction never asked guard it against "
    "memorising.",
    "C(T,D)": "The share of held-out words on which the transformer T and its surrogate D agree.",
    "C(D,A)": "The share of held-out words on which the surrogate D and the automaton A agree.",
    "majority": "The rate that one constant answer would score. A rate means little unless it "
    "is above this.",
    "counted words": "The test words that C(T,A) counts: all of them, or the unasked ones.",
    "unasked words": "The test words that none of the compared extractions asked while learning.",
    "contradictions": "The words that the extraction asked, and on which its automaton is wrong.",
    "longer words": "Words of the 20 lengths past those of the data.",
    "readable": "The best automaton of at most 30 states.",
}
