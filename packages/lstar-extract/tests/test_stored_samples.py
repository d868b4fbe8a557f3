"""Files written by lstar-extract 0.2.0, which every later release must open. Never remake them."""

import shutil
from pathlib import Path

from learning_models import TOMITA_4, Recorded, all_words, no_three_zeros
from lstar_extract import FunctionModel, evaluate, extract, load_result

STORED = Path(__file__).parent / "stored" / "v1"


def test_a_result_of_format_1_opens_whole():
    result = load_result(STORED)
    assert result.automaton == TOMITA_4.minimize()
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
