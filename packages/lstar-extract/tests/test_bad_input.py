import numpy as np
import pytest

from dfa_core import MooreMachine
from learning_models import TOMITA_4, no_three_zeros
from lstar_extract import ExtractionError, FunctionModel, evaluate, extract


def sentiment(words):
    return ["POSITIVE" if label else "NEGATIVE" for label in no_three_zeros(words)]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda words: no_three_zeros(words)[1:], "returned 0 labels for a batch of 1"),
        (lambda words: True, "one label for each word"),
        (lambda words: "y" * len(words), "one label for each word"),
        (lambda words: None, "one label for each word"),
        (lambda words: [float("nan")] * len(words), "NaN for the word"),
        (lambda words: np.array([1.0 if w else np.nan for w in words]), r"NaN for the word \(\)"),
        (lambda words: [0.73] * len(words), "If that is a score"),
        (lambda words: np.ones((len(words), 2)), "If that is a score"),
        (lambda words: [1 / 0], "raised ZeroDivisionError"),
        (lambda words: (1 / 0 for _ in words), "raised ZeroDivisionError"),
        (lambda words: [word[0] == "1" for word in words], "empty_label"),
        ("bert-base-uncased", "HuggingFaceClassifier"),
    ],
)
def test_a_model_that_misbehaves_gets_a_clear_error(model, message):
    with pytest.raises(ExtractionError, match=message):
        extract(model, "01")


@pytest.mark.parametrize("time_limit", [60, None])
def test_a_model_that_answers_one_batch_in_two_ways_is_refused(time_limit):
    rng = np.random.default_rng(0)
    with pytest.raises(ExtractionError, match="identical batch"):
        extract(lambda words: rng.random(len(words)) < 0.1, "01", time_limit=time_limit)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"words": ["01", "021"]}, r"words\[1\], '021', has the symbol '2'"),
        ({"test_words": [("0", "10")]}, r"test_words\[0\].*'10'"),
        ({"words": "0101"}, "list of words"),
        ({"words": [101]}, "sequence of str"),
        ({"words": []}, "words is empty"),
        ({"alphabet": []}, "alphabet is empty"),
        ({"alphabet": [0, 1]}, "non-empty str"),
        ({"alphabet": "010"}, "'0' twice"),
        ({"method": "best"}, "'auto', 'direct'"),
        ({"method": "surrogate"}, "representation and head"),
        ({"method": "whitebox"}, "start_state, step"),
        ({"max_states": 0}, "max_states"),
        ({"max_queries": 3}, "max_queries"),
        ({"time_limit": 0}, "time_limit"),
        ({"time_limit": float("nan")}, "time_limit"),
        ({"seed": -1}, "seed"),
        ({"progress": True}, "progress must be a function"),
        ({"target": "(0"}, "target"),
        ({"target": 7}, "target must be"),
    ],
)
def test_bad_arguments_are_refused_before_the_model_is_asked(arguments, message):
    def model(words):
        pytest.fail("the model was asked")

    with pytest.raises(ExtractionError, match=message):
        extract(model, **{"alphabet": "01", **arguments})


@pytest.mark.parametrize("accept", ["positive", "POSITIV", 1])
def test_an_accept_that_the_model_never_gives_lists_its_labels(accept):
    with pytest.raises(ExtractionError, match=r"never gave.*'POSITIVE'"):
        extract(sentiment, "01", accept=accept, max_queries=2000)


def test_named_labels_cannot_be_compared_with_a_language_without_accept():
    with pytest.raises(ExtractionError, match="accept="):
        extract(sentiment, "01", target="1*")
    with pytest.raises(ExtractionError, match="accept="):
        evaluate(TOMITA_4, sentiment, ["0", "000"])


def test_evaluate_refuses_words_that_it_cannot_score():
    with pytest.raises(ExtractionError, match="longer than the 2 symbols"):
        evaluate(TOMITA_4, FunctionModel(no_three_zeros, max_length=2), ["0", "000"])
    with pytest.raises(ExtractionError, match="not in the alphabet"):
        evaluate(TOMITA_4, no_three_zeros, ["2"])


@pytest.mark.parametrize(("model", "accept"), [(no_three_zeros, None), (sentiment, "POSITIVE")])
def test_a_moore_machine_that_could_never_agree_with_the_model_is_refused(model, accept):
    machine = MooreMachine("01", [[1, 0], [0, 1]], ["even", "odd"])
    with pytest.raises(ExtractionError, match=r"target's outputs are \['even', 'odd'\]"):
        extract(model, "01", target=machine, accept=accept)
    with pytest.raises(ExtractionError, match="never agree"):
        evaluate(machine, model, ["0", "000"], accept=accept)
