import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from adapter_models import Reader, seeded, words_up_to
from lstar_extract import ExtractionError, FunctionModel, Representer, Stepper, TorchModule
from lstar_extract._adapters.batching import Padding, batches_by_length

WORDS = words_up_to(4, "abc", shortest=1)[::-1][::2] + words_up_to(2, "abc", shortest=1)


@pytest.fixture
def reader():
    return seeded(Reader).eval()


@settings(derandomize=True, max_examples=60, database=None)
@given(st.lists(st.lists(st.integers(0, 5), max_size=9)), st.integers(1, 40), st.integers(0, 9))
def test_batches_hold_every_row_once_within_the_size(rows, size, slack):
    found = {}
    for batch in batches_by_length(rows, size, Padding(-1, slack) if slack else None):
        assert len(batch.index) == 1 or batch.tokens.size <= size
        assert slack or (batch.tokens >= 0).all()
        for place, tokens, length in zip(batch.index, batch.tokens, batch.lengths, strict=True):
            assert place not in found
            assert (tokens[length:] == -1).all()
            found[place] = tokens[:length].tolist()
    assert found == dict(enumerate(rows))


@pytest.mark.parametrize("pad", [None, 0])
def test_a_module_with_its_own_forward_is_labelled_as_one_word_at_a_time(reader, pad):
    adapter = TorchModule(reader, "abc", forward=reader.call, labels="xyz", pad=pad)
    head = adapter.head()
    expected = ["xyz"[reader.label(word)] for word in WORDS]
    assert adapter.longest_word("abc") is None
    assert adapter(WORDS) == expected
    assert len(set(expected)) > 1
    scores = adapter.represent(WORDS) @ head.weight.T + head.bias
    assert [head.labels[i] for i in scores.argmax(axis=1)] == expected


def test_each_submodule_gets_its_mode_back_even_after_a_failure(reader):
    expected = [reader.label(word) for word in WORDS]
    reader.train().embed.eval()
    modes = [part.training for part in reader.modules()]
    adapter = TorchModule(reader, "abc", forward=reader.call)
    assert adapter(WORDS) == reader.exposed()(WORDS) == expected
    with pytest.raises(RuntimeError):
        adapter([()])
    assert [part.training for part in reader.modules()] == modes


def test_tokens_go_to_the_device_that_the_module_is_on_now():
    module, seen = nn.Linear(1, 1), []
    adapter = TorchModule(module, "a", forward=lambda x, n: seen.append(x.device.type) or n > 0)
    module.to("meta")
    adapter(["a"])
    assert seen == ["meta"]


def test_scores_at_every_position_are_read_at_each_words_end():
    table = nn.Embedding.from_pretrained(torch.eye(3))
    adapter = TorchModule(table, {"a": 0, "b": 1, "c": 2}, labels="abc", pad=0)
    assert adapter(WORDS) == [word[-1] for word in WORDS]


def test_one_score_needs_a_threshold():
    reader = seeded(lambda: Reader(classes=1)).eval()
    with pytest.raises(ExtractionError, match=r"threshold=0\.5 for a probability"):
        TorchModule(reader, "abc", forward=reader.call)(WORDS)
    adapter = TorchModule(reader, "abc", forward=reader.call, threshold=0.25)
    compared = TorchModule(reader, "abc", forward=lambda *x: reader.call(*x).squeeze() > 0.25)
    head = adapter.head()
    scores = adapter.represent(WORDS) @ head.weight.T + head.bias
    assert adapter(WORDS) == compared(WORDS) == [head.labels[i] for i in scores.argmax(axis=1)]
    assert set(adapter(WORDS)) == {False, True}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forward": None}, "cannot be called with the tokens alone"),
        ({"forward": lambda x, n: torch.full((len(x), 2), torch.nan)}, r"NaN for the word \("),
        ({"forward": lambda x, n: torch.zeros(len(x) + 1, 2)}, "returned shape"),
        ({"forward": lambda x, n: [0] * len(x)}, "not a tensor"),
        ({"forward": lambda x, n: x[:, -1], "pad": 2}, "Padding changes"),
        ({"labels": ["no", "yes"]}, "one per class"),
        ({"threshold": 0.5}, "one score per word"),
        ({"max_length": 3}, "3 at most"),
        ({"encoding": "ab"}, "'c' is not in the adapter's encoding"),
        ({"encoding": {"a": 0, "b": 0, "c": 1}}, "identical"),
        ({"encoding": {"a", "b", "c"}}, "order of their token ids"),
    ],
)
def test_a_miswired_module_is_explained(reader, options, message):
    with pytest.raises(ExtractionError, match=message):
        adapter = TorchModule(reader, **{"encoding": "abc", "forward": reader.call} | options)
        adapter.longest_word("abc")
        adapter(WORDS)


def test_a_head_that_does_not_give_the_scores_is_refused(reader):
    with pytest.raises(ExtractionError, match="no head"):
        TorchModule(reader, "abc", forward=lambda *x: -reader.call(*x)).head()


@pytest.mark.parametrize("layer", [nn.RNN, nn.GRU, nn.LSTM])
def test_steps_lead_to_the_labels_of_the_modules_forward(layer):
    reader = seeded(lambda: Reader(layer)).eval()
    adapter, words = reader.exposed(), words_up_to(3, "abc", shortest=3)
    adapter.longest_word("abc")
    states = np.tile(adapter.start_state(), (len(words), 1))
    for column in zip(*words, strict=True):
        states = adapter.step(states, column)
    assert adapter.label_states(states) == [reader.label(word) for word in words]
    assert adapter(WORDS) == [reader.label(word) for word in WORDS]
    assert adapter([()]) == adapter.label_states(adapter.start_state()[None])
    assert isinstance(adapter, Stepper) and not isinstance(adapter, Representer)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": lambda n: torch.zeros(2, n, 8)}, "do not give the scores of forward"),
        ({"start": lambda n: torch.zeros(2, 1, 8)}, "start state of n words"),
        ({"start": torch.zeros(2, 1, 8)}, "must be a function"),
        ({"step": lambda state, tokens: (tokens, state)}, "next state alone"),
        ({"step": lambda state, tokens: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_miswired_steps_are_explained(reader, change, message):
    with pytest.raises(ExtractionError, match=message):
        reader.exposed(**change).longest_word("abc")


def test_a_function_is_spared_the_empty_word():
    adapter = FunctionModel(lambda ws: [w[0] == "a" for w in ws], empty_label=False, max_length=7)
    assert adapter(["ab", (), "b"]) == [True, False, False]
    assert adapter([()]) == [False]
    assert adapter.longest_word("ab") == 7
