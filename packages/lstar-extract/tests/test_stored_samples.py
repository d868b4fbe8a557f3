"""Files written by earlier releases, which every later release must open. Never remake them."""

import shutil
from pathlib import Path

import numpy as np

from learning_models import TOMITA_4, Recorded, all_words, more_ones, no_three_zeros
from lstar_extract import FunctionModel, evaluate, extract, extract_probabilistic, load_result
from probabilistic_targets import counter

STORED = Path(__file__).parent / "stored" / "v1"
PROBABILISTIC = STORED.with_name("probabilistic-v1")


def test_a_result_of_format_1_opens_whole(tmp_path):
    result = load_result(STORED)
    assert result.automaton == TOMITA_4.minimize()
    assert (result.definition, result.fidelity.basis) == ("unasked", "unasked")
    assert (result.fidelity.count, result.contradictions) == (13, None)
    assert len(result.held_out.fresh_words) == result.held_out.fresh.count == 4
    assert "may be too high" in result._repr_html_()
    assert load_result(result.save(tmp_path)) == result
    assert result.target.model_errors[0].word == ("0",)
    for entry in result.frontier:
        longer = result.held_out.longer_labels
        assert entry.fidelity == evaluate(entry.automaton, no_three_zeros, result.test_labels)
        assert entry.fidelity_longer == evaluate(entry.automaton, no_three_zeros, longer)


def test_a_cache_of_format_1_still_answers(tmp_path):
    cache, words = shutil.copy(STORED / "answers.db", tmp_path), all_words("01", 5)
    recorded = Recorded(no_three_zeros)
    model = FunctionModel(recorded, name="no 000")
    result = extract(model, "01", words=words, method="passive", cache=cache, time_limit=None)
    assert result.automaton == TOMITA_4.minimize()
    assert len(recorded.words) < len(words)


def test_a_probabilistic_result_and_cache_of_format_1_open_whole(tmp_path):
    result, target = load_result(PROBABILISTIC), counter(3)
    assert (result.automaton.transitions == target.transitions).all()
    np.testing.assert_allclose(result.automaton.probabilities, target.probabilities)
    assert result.fidelity.tvd < 1e-9 < result.unigram.tvd == result.frontier[0].fidelity.tvd
    cache = shutil.copy(PROBABILISTIC / "answers.db", tmp_path)
    words = target.sample(30, max_length=8)
    model, stored = Recorded(target.next_probabilities), {w[:n] for w in words for n in range(9)}
    again = extract_probabilistic(model, "ab", words=words, cache=cache)
    assert again.automaton.num_states == 3
    assert stored - set(model.words)


def test_a_result_with_memory_and_a_verdict_of_format_2_open_whole():
    result, verdict = (load_result(STORED.with_name(name)) for name in ("v2", "verdict-v2"))
    assert result.memory.automaton.outputs(["011", "0011"]) == [True, False]
    assert result.fidelity == evaluate(result.automaton, more_ones, result.test_labels)
    assert verdict.counterexamples[0].word == ("0", "0", "0")
    assert verdict.families[0].word(5) == ("0",) * 5
