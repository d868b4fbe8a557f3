import numpy as np
import pytest
import torch
import transformers
from tokenizers import pre_tokenizers

from adapter_models import SYMBOLS, trained_bpe, transformer, wordpiece, words_up_to
from lstar_extract import CausalLanguageModel, ExtractionError

WORDS = words_up_to(3, SYMBOLS, shortest=1)


@pytest.fixture(scope="module")
def model():
    return transformer("gpt2", transformers.AutoModelForCausalLM)


@pytest.fixture(scope="module")
def bpe():
    return trained_bpe(pre_tokenizers.ByteLevel(add_prefix_space=False))


def test_the_label_is_the_likeliest_candidate_as_it_would_follow_the_text(model, bpe):
    ids = bpe.convert_tokens_to_ids(["Ġgood", "Ġbad", "Ġnot"])
    with torch.no_grad():
        inputs = [torch.tensor([bpe.encode(" ".join(word))]) for word in WORDS]
        logits = np.array([model(tokens).logits[0, -1, ids] for tokens in inputs])
    adapter = CausalLanguageModel(model, ["good", "bad", "not"], bpe)
    assert adapter(WORDS) == [SYMBOLS[i] for i in logits.argmax(axis=1)]
    assert len(set(adapter(WORDS))) > 1
    np.testing.assert_allclose(
        adapter.represent(WORDS) @ adapter.head().weight.T, logits, atol=1e-3
    )


def test_the_text_is_opened_but_not_closed(model):
    adapter = CausalLanguageModel(model, ["0", "1"], wordpiece())
    assert adapter.describe(["not", "bad"]).endswith("tokens [CLS] not bad, ids [2, 6, 5]")


def test_an_encoding_takes_candidates_by_id(model):
    by_text = CausalLanguageModel(model, ["0", "1"], wordpiece())
    by_id = CausalLanguageModel(
        model, {0: 8, 1: 9}, encode=lambda word: [2, *(8 + int(s) for s in word)]
    )
    words = words_up_to(4, "01")
    assert by_id(words) == list(map(int, by_text(words)))


def test_the_empty_word_needs_a_label_or_a_prompt(model, bpe):
    with pytest.raises(ExtractionError, match="empty_label"):
        CausalLanguageModel(model, ["good", "bad"], bpe)([()])
    assert CausalLanguageModel(model, ["good", "bad"], bpe, empty_label="bad")([()]) == ["bad"]
    assert len(CausalLanguageModel(model, ["good", "bad"], bpe, template="not {}")([()])) == 1


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        (["good", "badly"], "'badly' is 2 tokens"),
        (["good", "ugly"], "unknown token"),
        (["good", "Good"], "identical"),
        (["good"], "two or more"),
        ({"a": 4, "b": 999}, "999"),
    ],
)
def test_candidates_must_be_distinct_single_tokens(model, candidates, message):
    with pytest.raises(ExtractionError, match=message):
        CausalLanguageModel(model, candidates, wordpiece())


def test_a_classifier_is_not_taken_for_a_language_model():
    with pytest.raises(ExtractionError, match="not a causal language model"):
        CausalLanguageModel(transformer("gpt2"), ["good", "bad"], wordpiece())
