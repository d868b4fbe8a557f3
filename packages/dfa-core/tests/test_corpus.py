"""Files written by other tools, kept outside the repository under their own licences."""

import json
from pathlib import Path

import numpy as np
import pytest
from aalpy.utils import load_automaton_from_file

from dfa_core import DFA, AutomatonError, MooreMachine, load, load_words

CORPUS = Path(__file__).parents[4] / "shared" / "corpus"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not beside the checkout")


def test_every_acceptor_has_its_known_alphabet_size_and_counts():
    for name, expected in json.loads((CORPUS / "expected.json").read_bytes()).items():
        if "error" in expected:
            with pytest.raises(AutomatonError, match=expected["error"]):
                load(CORPUS / name)
            continue
        dfa = load(CORPUS / name)
        assert expected == {
            "alphabet": list(dfa.alphabet),
            "minimal_states": dfa.minimize().num_states,
            "accepted_by_length": [dfa.count_words(length) for length in range(7)],
        }, name


def test_moore_and_mealy_files_answer_as_they_do_in_aalpy():
    rng, paths = np.random.default_rng(0), sorted(CORPUS.glob("dot_moore_mealy/*"))
    assert paths
    for path in paths:
        machine = load(path)
        assert isinstance(machine, MooreMachine)
        if path.name.startswith("automatalib"):  # partial, or in a dialect that AALpy misreads
            continue
        theirs = load_automaton_from_file(
            path, "moore" if "moore" in path.name.lower() else "mealy"
        )
        inputs = {str(symbol).strip(): symbol for symbol in theirs.get_input_alphabet()}
        word = rng.choice(machine.alphabet, 200).tolist()
        answers = theirs.execute_sequence(theirs.initial_state, [inputs[s] for s in word])
        ours = machine.outputs([word[: n + 1] for n in range(200)])
        assert list(map(str, ours)) == [str(answer).strip() for answer in answers], path.name


@pytest.mark.parametrize(("number", "pattern"), [(1, "1*"), (7, "0*1*0*1*")])
def test_labelled_words_agree_with_their_language(number, pattern):
    words, labels = load_words(CORPUS / "labelled_words" / f"fsmrnn_tomita{number}.txt")
    assert DFA.from_regex(pattern, "01").outputs(words) == labels


def test_every_line_of_every_word_file_is_read():
    for folder, headers in ("labelled_words", 0), ("abbadingo", 1):
        for path in (CORPUS / folder).iterdir():
            words, labels = load_words(path, "01")
            assert len(words) == len(labels) == len(path.read_text().splitlines()) - headers
