import json
from pathlib import Path

import pytest

from dfa_core import DFA, load
from lstar_extract import Direct, WMethod, extract

CORPUS = Path(__file__).parents[4] / "shared" / "corpus"
INDEX = CORPUS / "expected.json"
EXPECTED = json.loads(INDEX.read_text()) if INDEX.exists() else {}
ACCEPTORS = [name for name, facts in EXPECTED.items() if "minimal_states" in facts]

pytestmark = pytest.mark.skipif(not EXPECTED, reason="the corpus is not beside the checkout")


@pytest.mark.parametrize("learner", ["kv", "lstar"])
@pytest.mark.parametrize("name", ACCEPTORS)
def test_every_acceptor_is_learned_under_the_w_method(name, learner):
    truth, size = load(CORPUS / name), EXPECTED[name]["minimal_states"]
    assert isinstance(truth, DFA)
    # The W method alone does the work: the one word given is held out.
    result = extract(
        truth.outputs,
        truth.alphabet,
        words=[truth.alphabet[:1] * 99],
        method=Direct(learner=learner, checks=[WMethod(max_states=size)]),
        max_queries=2_000_000,
        time_limit=None,
    )
    assert result.stop_reason == "converged"
    assert result.automaton.num_states == size
    assert result.automaton.distinguishing_word(truth) is None
