"""The methods that look inside a model, on models whose insides are known exactly."""

import numpy as np
import pytest

from learning_models import TOMITA_4, Recorded, random_words
from lstar_extract import ExtractionError, Head, Surrogate, Whitebox, extract

pytest.importorskip("torch")

WORDS = random_words(500, longest=12)


class OneHot(Recorded):
    """Tomita 4, with its state as a one-hot vector: a Representer and a Stepper."""

    def __init__(self):
        super().__init__(TOMITA_4.outputs)

    def represent(self, words):
        self.batches.append(list(words))
        return np.eye(4, dtype=np.float32)[TOMITA_4.final_states(words)]

    def head(self):
        weight = np.array([[0, 0, 0, 4], [4, 4, 4, 0]], dtype=np.float32)
        return Head(weight, np.zeros(2, dtype=np.float32), (False, True))

    def start_state(self):
        return np.eye(4, dtype=np.float32)[0]

    def step(self, states, symbols):
        reached = TOMITA_4.transitions[states.argmax(axis=1), [int(s) for s in symbols]]
        return np.eye(4, dtype=np.float32)[reached]

    def label_states(self, states):
        return (states.argmax(axis=1) != 3).tolist()


def run(model, **settings):
    method = Surrogate(cell="gru", epochs=25, learning_rate=0.02, width=16, **settings)
    return extract(model, "01", words=WORDS, method=method, time_limit=None)


def test_the_surrogate_gives_the_language_and_learning_asks_only_the_given_words():
    model = OneHot()
    result = run(model)
    assert result.automaton == TOMITA_4.minimize()
    scored = {*result.held_out.fresh_words, *result.held_out.longer_labels}
    new_validation_words = set(model.words) - set(WORDS) - scored
    assert len(new_validation_words) <= 100
    assert result.queries == len(model.words)
    assert result.surrogate.model_agreement == result.surrogate.automaton_agreement
    assert result.surrogate.model_agreement == result.fidelity


def test_alignment_brings_the_representations_closer():
    aligned, free = run(OneHot()).surrogate, run(OneHot(), align=False).surrogate
    assert 0 < aligned.diff2 < aligned.diff1 < free.diff1 / 2


def test_the_surrogates_own_query_budget_ends_learning():
    assert run(OneHot(), surrogate_queries=5).stop_reason == "queries"


def test_a_small_query_budget_covers_the_representations_too():
    model = OneHot()
    result = extract(model, "01", words=WORDS, method=Surrogate(epochs=1), max_queries=200)
    assert result.queries == len(model.words) <= 200
    assert result.surrogate is not None


def test_a_representation_with_nan_is_refused():
    model = OneHot()
    model.represent = lambda words: np.full((len(words), 4), np.nan)
    with pytest.raises(ExtractionError, match="NaN"):
        run(model)


@pytest.mark.parametrize("learner", ["lstar", "kv"])
def test_whitebox_finds_through_the_states_what_the_words_do_not_show(learner):
    words = ["1" * length for length in range(10)]
    result = extract(OneHot(), "01", words=words, method=Whitebox(learner=learner))
    assert result.automaton == TOMITA_4.minimize()


@pytest.mark.parametrize("method", [Surrogate(epochs=2, surrogate_queries=2000), Whitebox()])
def test_what_the_model_makes_of_the_test_words_does_not_change_the_automaton(method):
    held_out = {word for word in random_words(100, longest=60, seed=1) if len(word) > 40}

    class Lying(OneHot):
        def __call__(self, words):
            return [x != (w in held_out) for w, x in zip(words, self.model(words), strict=True)]

        def represent(self, words):
            return super().represent(words) + np.array([[5 * (w in held_out)] for w in words])

    shared = {"words": [*WORDS, *held_out], "test_words": held_out, "time_limit": None}
    honest, lying = (extract(m, "01", method=method, **shared) for m in (OneHot(), Lying()))
    assert [e.automaton for e in honest.frontier] == [e.automaton for e in lying.frontier]
    assert honest.automaton == lying.automaton
    assert honest.fidelity.rate == pytest.approx(1 - lying.fidelity.rate)
