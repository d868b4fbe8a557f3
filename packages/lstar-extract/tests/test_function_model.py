from itertools import product

import pytest

from learning_models import Recorded, all_words, no_three_zeros
from lstar_extract import ExtractionError, FunctionModel, extract

WORDS = all_words("01", 4)


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("time.sleep", taken.append)
    return taken


def failing(calls, error=ConnectionError):
    """Raises, while its answer is being read, in the calls with these numbers."""

    def answer(words):
        yield from no_three_zeros([words.pop(0)])
        if len(model.batches) in calls:
            raise error("down")
        yield from no_three_zeros(words)

    model = Recorded(answer)
    return model


def test_no_batch_is_larger_than_max_batch():
    function = Recorded(no_three_zeros)
    assert FunctionModel(function, max_batch=7, empty_label=True)(WORDS) == no_three_zeros(WORDS)
    assert list(map(len, function.batches)) == [7, 7, 7, 7, 2]


def test_only_the_batch_that_failed_is_asked_again(pauses):
    function = failing({2, 3, 5})
    assert FunctionModel(function, max_batch=11, retries=2)(WORDS) == no_three_zeros(WORDS)
    assert function.batches == [WORDS[:11], *[WORDS[11:22]] * 3, *[WORDS[22:]] * 2]
    assert pauses == [0.1, 0.2, 0.1]


@pytest.mark.parametrize("retries", [0, 9])
def test_the_last_failure_is_raised(pauses, retries):
    function = failing(range(99))
    with pytest.raises(ConnectionError):
        FunctionModel(function, retries=retries)(WORDS)
    assert len(function.batches) == retries + 1
    assert pauses == [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5, 5][:retries]


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, ExtractionError])
def test_what_cannot_pass_is_not_retried(pauses, error):
    with pytest.raises(error):
        FunctionModel(failing({1}, error), retries=3)(WORDS)
    assert not pauses


def test_the_name_is_the_fingerprint_and_wrapping_hides_none():
    named = FunctionModel(no_three_zeros, name="v1")
    assert FunctionModel(no_three_zeros).fingerprint() is None
    assert named.fingerprint() == FunctionModel(named, retries=1).fingerprint() == "v1"
    assert FunctionModel(named, name="outer").fingerprint() == "outer v1"


@pytest.mark.parametrize(
    ("setting", "value"),
    [("name", ""), ("name", 2), ("max_batch", 0), ("max_batch", 2.5), ("retries", -1)],
)
def test_a_bad_setting_is_named(setting, value):
    with pytest.raises(ExtractionError, match=f"{setting} must be"):
        FunctionModel(no_three_zeros, **{setting: value})


@pytest.mark.parametrize(
    "tags",
    [
        lambda word: tuple(s == "a" for s in word),
        lambda word: ("start", *word, "end"),
        lambda word: tuple(tag for s in word for tag in "BI"[: 1 + (s == "a")]),
        lambda word: [s == "a" for s in word],
    ],
)
@pytest.mark.parametrize("words", [None, list(product("ab", repeat=7))])
def test_one_label_for_each_token_is_refused(tags, words):
    with pytest.raises(ExtractionError, match="give the last token's label"):
        extract(lambda batch: list(map(tags, batch)), "ab", words=words, max_queries=2000)


@pytest.mark.parametrize(
    ("label", "states"), [(lambda w: w[-2:], 7), (lambda w: (len(w) % 2,) * 30, 2)]
)
def test_a_tuple_of_bounded_size_is_one_label(label, states):
    result = extract(lambda batch: list(map(label, batch)), "ab", max_queries=3000)
    assert result.automaton.num_states == states
