import numpy as np
import pytest
import torch
import transformers
from torch import nn

from adapter_models import seeded, transformer, wordpiece
from dfa_core import DFA, CounterAutomaton, PushdownAutomaton
from lstar_extract import (
    CausalLanguageModel,
    ExtractionError,
    HuggingFaceClassifier,
    RecurrentModule,
    TorchModule,
    probe,
    render_report,
)

RNG = np.random.default_rng(0)
WORDS = ["".join(RNG.choice([*"01"], size)) for size in RNG.integers(10, 20, 600)]
THIRDS = DFA("01", [[0, 1], [1, 2], [2, 0]], [0])
LEAD = CounterAutomaton("01", [[[0]]], [[-1], [1]], [[False, False, True]])


def one_hot(words):
    return np.eye(3)[THIRDS.final_states(words)]


def noise(words):
    return np.random.default_rng(1).normal(size=(len(words), 64))


def test_a_one_hot_state_scores_1_and_random_vectors_score_the_control():
    found = probe(THIRDS, lambda ws: {"noise": noise(ws), "state": one_hot(ws)}, WORDS)
    random, exact = found.readings
    assert (exact.score, found.best["state"], exact.beats_controls) == (1, exact, True)
    assert random.interval[0] < random.constant < random.interval[1]
    assert not random.beats_controls
    assert max(exact.constant, exact.last_symbols) < 0.45
    assert exact.untrained is None
    page = render_report(found)
    assert "not thereby used" in page
    assert "not thereby used" in str(found)
    assert page.count('opacity="0.7"') == exact.count == len(found.points["state"])


def test_a_state_that_the_last_symbols_give_away_beats_no_control():
    ending = DFA.from_regex("[01]*011")
    (reading,) = probe(ending, lambda ws: np.eye(4)[ending.final_states(ws)], WORDS).readings
    assert reading.score == reading.last_symbols == 1
    assert not reading.beats_controls


def test_a_counter_is_read_as_a_number():
    def vectors(words):
        return np.stack([noise(words)[:, :1], 0.1 * LEAD.final_counters(words) + 3], axis=1)

    found = probe(LEAD, vectors, WORDS, untrained=lambda ws: 0 * vectors(ws))
    random, exact = found.readings
    assert (exact.target, exact.layer) == ("counter", "layer 1")
    assert exact.score == pytest.approx(1)
    assert max(abs(random.score), abs(exact.constant), abs(exact.untrained)) < 0.05
    assert "The state was not probed" in found.notes[0]


def test_a_stack_is_read_by_its_top_and_height_on_prefixes():
    stack = PushdownAutomaton("01", [[[0]]], [-1, 1], [[True, False]], ["<1>"])

    def vectors(words):
        heights = np.array(list(map(len, stack.final_stacks(words))))
        return np.column_stack([heights, heights > 0])

    words = [word + "0" * 20 for word in WORDS]
    found = probe(stack, vectors, words, prefixes=True)
    assert {name: round(r.score, 3) for name, r in found.best.items()} == {"top": 1, "height": 1}
    assert "&lt;1&gt;" in render_report(found)
    with pytest.raises(ExtractionError, match="prefixes=True"):
        probe(stack, vectors, words)


class Counting(nn.Module):
    """The first cell of its LSTM adds up the symbols."""

    def __init__(self, batch_first):
        super().__init__()
        self.embedding, self.head = nn.Embedding(2, 1), nn.Linear(2, 2)
        self.lstm = nn.LSTM(1, 2, batch_first=batch_first)
        with torch.no_grad():
            self.embedding.weight[:] = torch.tensor([[-1.0], [1.0]])
            for weights in self.lstm.parameters():
                weights.zero_()
            self.lstm.bias_ih_l0[:4], self.lstm.weight_ih_l0[4] = 20, 20

    def forward(self, tokens):
        inputs = self.embedding(tokens if self.lstm.batch_first else tokens.T)
        return self.head(self.lstm(inputs)[1][0][-1])


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_torch_module_gives_its_layers_and_its_own_untrained_control(batch_first):
    module = seeded(lambda: Counting(batch_first))
    adapter, state = TorchModule(module, "01"), torch.get_rng_state()
    before = adapter.fingerprint()
    found = probe(LEAD, adapter, WORDS)
    assert [reading.layer for reading in found.readings] == ["embedding", "lstm", "head"]
    best = found.best["counter"]
    assert (best.layer, best.beats_controls, round(best.score, 3)) == ("lstm", True, 1)
    assert best.untrained < 0.9
    assert adapter.fingerprint() == before
    assert torch.equal(state, torch.get_rng_state())
    square = ["011", "110", "100"]  # as many words as symbols, so that the axes look alike
    assert adapter.hidden_vectors(square)["embedding"].tolist() == [[1], [-1], [-1]]


def test_a_recurrent_module_gives_its_state():
    module = seeded(lambda: Counting(True))
    adapter = RecurrentModule(
        module,
        "01",
        start=lambda n: (torch.zeros(1, n, 2),) * 2,
        step=lambda state, tokens: module.lstm(module.embedding(tokens[:, None]), state)[1],
        output=lambda state: module.head(state[0][0]),
    )
    np.testing.assert_allclose(
        adapter.hidden_vectors(WORDS)["state"],
        TorchModule(module, "01").hidden_vectors(WORDS)["lstm"],
        atol=1e-5,
    )


@pytest.mark.parametrize(("kind", "position"), [("bert", 0), ("gpt2", -1), ("causal", -1)])
def test_hugging_face_layers_are_read_where_the_head_reads(kind, position):
    words, tokenizer = ["0", "0110", "111"], wordpiece("[CLS] $A")
    if kind == "causal":
        model = transformer("gpt2", transformers.AutoModelForCausalLM)
        adapter = CausalLanguageModel(model, ["0", "1"], tokenizer)
    else:
        adapter = HuggingFaceClassifier(model := transformer(kind), tokenizer)
    found = adapter.hidden_vectors(words)
    for row, word in enumerate(words):
        tokens = tokenizer(" ".join(word), return_tensors="pt")["input_ids"]
        with torch.no_grad():
            states = model.eval()(tokens, output_hidden_states=True).hidden_states
        for vectors, state in zip(found.values(), states, strict=True):
            np.testing.assert_allclose(vectors[row], state[0, position], atol=1e-4)
    assert probe(THIRDS, adapter, WORDS[:60]).best["state"].untrained is not None


@pytest.mark.parametrize(
    ("vectors", "words", "message"),
    [
        (one_hot, WORDS[:10] * 10, "at least 40 distinct"),
        (lambda ws: one_hot(ws)[1:], WORDS, "for the 5.. words, but gave the shape"),
        (lambda ws: ["yes"] * len(ws), WORDS, "must give numbers"),
        (lambda ws: one_hot(ws) * np.nan, WORDS, "NaN"),
        (np.eye(3), WORDS, "an adapter or a function"),
    ],
)
def test_bad_input_is_named(vectors, words, message):
    with pytest.raises(ExtractionError, match=message):
        probe(THIRDS, vectors, words)
