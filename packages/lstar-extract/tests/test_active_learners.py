import pytest

from dfa_core import DFA, MooreMachine
from learning_models import Recorded, all_words, matching, more_ones, random_dfa, random_words
from lstar_extract import (
    Auto,
    Direct,
    Exhaustive,
    FunctionModel,
    GivenWords,
    RandomWp,
    extract,
)

LEARNERS = ["kv", "lstar"]
QUICK = [GivenWords(), RandomWp()]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("states", "alphabet"), [(5, "a"), (12, "ab"), (80, "ab"), (25, "edcba")])
def test_random_automata_are_learned_exactly(learner, states, alphabet):
    for seed in range(3):
        truth, words = random_dfa(states, alphabet, seed), random_words(300, alphabet, 40)
        method = Direct(learner=learner, checks=QUICK)
        result = extract(truth.outputs, alphabet, words=words, method=method, time_limit=None)
        assert result.automaton == truth
        assert result.stop_reason == "converged"


@pytest.mark.parametrize("method", [Auto(), *(Direct(learner=name) for name in LEARNERS)])
def test_named_labels_give_a_moore_machine(method):
    def colour(words):
        return [("red", "green", "blue")[word.count("go") % 3] for word in words]

    words = random_words(200, ["go", "stay"])
    machine = extract(colour, ["go", "stay"], words=words, method=method, time_limit=None).automaton
    assert machine == MooreMachine(
        ["go", "stay"], [[1, 0], [2, 1], [0, 2]], ["red", "green", "blue"]
    )


@pytest.mark.parametrize("pattern", ["(abab)*", "abbabaab", "ab|abbb"])
def test_a_language_with_rare_members_is_not_taken_for_the_empty_one(pattern):
    result = extract(matching(pattern), "ab", max_queries=30_000, time_limit=None)
    assert result.automaton.distinguishing_word(DFA.from_regex(pattern, "ab")) is None


@pytest.mark.parametrize("budget", [300, 3000])
def test_a_rare_language_survives_a_budget_too_small_to_converge(budget):
    result = extract(matching("(abab)*"), "ab", max_queries=budget, time_limit=None)
    assert result.stop_reason == "queries"
    assert result.automaton.distinguishing_word(DFA.from_regex("(abab)*")) is None


def test_a_large_alphabet_takes_far_fewer_calls_than_words():
    alphabet = "abcdefghijklmnopqrstuvwxyz"
    model = Recorded(matching(".*qu.*"))
    result = extract(model, alphabet, method="direct", time_limit=None)
    assert result.automaton.num_states == 3
    assert (result.model_calls, result.queries) == (len(model.batches), len(model.words))
    assert 100 * result.model_calls < result.queries


def test_an_alphabet_beyond_one_byte_works():
    alphabet = [f"w{index}" for index in range(300)]
    method = Direct(checks=[Exhaustive(depth=1), GivenWords(prefixes=False)])
    result = extract(
        lambda words: [word[-1:] == ("w299",) for word in words], alphabet, method=method
    )
    assert result.automaton.accepts_many([["w3", "w299"], ["w299", "w43"]]).tolist() == [1, 0]


def test_no_word_is_asked_twice_after_the_check_that_the_model_repeats_itself():
    model = Recorded(random_dfa(30, "01", seed=1).outputs)
    extract(model, "01", words=random_words(500), time_limit=None)
    repeat = next(i for i, batch in enumerate(model.batches) if batch == model.batches[i + 1])
    later = [word for batch in model.batches[repeat + 1 :] for word in batch]
    assert len(later) == len(set(later))


@pytest.mark.parametrize("method", [Auto(), *(Direct(learner=name) for name in LEARNERS)])
@pytest.mark.parametrize("longest", [0, 1, 7])
def test_a_learner_stays_within_the_longest_input_and_says_so(method, longest):
    model = Recorded(more_ones)
    limited = FunctionModel(model, max_length=longest)
    result = extract(limited, "01", words=all_words("01", 8), method=method, time_limit=None)
    assert max(map(len, model.words)) == longest
    assert result.stop_reason == "converged"
    assert any(f"stayed within the {longest} symbols" in note for note in result.notes)
    assert any("were left out" in note for note in result.notes)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_length_limit_does_not_stop_a_small_automaton_from_being_exact(learner):
    truth = random_dfa(8, "01", seed=4)
    model = FunctionModel(truth.outputs, max_length=10)
    assert extract(model, "01", method=Direct(learner=learner)).automaton == truth


@pytest.mark.parametrize("learner", LEARNERS)
def test_answers_that_depend_on_the_batch_cannot_crash_or_hang_a_learner(learner):
    def rounding(words):
        return [word.count("1") + len(words) % 2 > len(word) / 2 for word in words]

    method = Direct(learner=learner)
    result = extract(rounding, "01", method=method, max_queries=15_000, time_limit=None)
    assert result.stop_reason == "queries"
    assert result.fidelity.rate > result.fidelity.majority
