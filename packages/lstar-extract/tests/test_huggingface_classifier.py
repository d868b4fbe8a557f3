import json

import numpy as np
import pytest
import torch
import transformers

from adapter_models import SYMBOLS, plain_logits, transformer, wordpiece, words_up_to
from lstar_extract import ExtractionError, HuggingFaceClassifier

WORDS = words_up_to(3, SYMBOLS)


@pytest.mark.parametrize("kind", ["bert", "albert", "distilbert", "roberta", "fnet", "gpt2"])
def test_labels_and_head_match_the_model_asked_one_text_at_a_time(kind):
    model, tokenizer = transformer(kind), wordpiece(model_input_names=["input_ids"])
    logits = plain_logits(model, tokenizer, map(" ".join, WORDS)).numpy()
    before = model.config.to_dict()
    adapter = HuggingFaceClassifier(model, tokenizer)
    head = adapter.head()
    assert adapter(WORDS) == [("sad", "glad")[i] for i in logits.argmax(axis=1)]
    assert head.labels == ("sad", "glad")
    np.testing.assert_allclose(
        adapter.represent(WORDS) @ head.weight.T + head.bias, logits, atol=2e-3
    )
    assert model.config.to_dict() == before
    assert not any(part._forward_pre_hooks for part in model.modules())


def test_segment_ids_of_the_tokenizer_reach_the_model():
    model = transformer()
    tokenizer = wordpiece("[CLS]:1 $A:0 [SEP]:1", model_input_names=["input_ids", "token_type_ids"])
    adapter = HuggingFaceClassifier(model, tokenizer)
    logits = adapter.represent(WORDS) @ adapter.head().weight.T + adapter.head().bias
    expected = plain_logits(model, tokenizer, map(" ".join, WORDS))
    np.testing.assert_allclose(logits, expected, atol=2e-3)


def test_a_tokenizer_that_pads_on_the_left_changes_nothing():
    model = transformer()
    left = HuggingFaceClassifier(model, wordpiece(padding_side="left"))
    assert left(WORDS) == HuggingFaceClassifier(model, wordpiece())(WORDS)


def test_words_of_several_lengths_share_a_call():
    model, calls = transformer(), []
    model.register_forward_hook(lambda *_: calls.append(1))
    HuggingFaceClassifier(model, wordpiece())([("good",) * n for n in range(12)])
    assert len(calls) == 1


@pytest.mark.parametrize(("kind", "symbols"), [("bert", 30), ("roberta", 29), ("gpt2", 30)])
def test_the_longest_word_is_the_longest_that_the_model_takes(kind, symbols):
    model, tokenizer = transformer(kind), wordpiece(model_input_names=["input_ids"])
    adapter = HuggingFaceClassifier(model, tokenizer)
    assert adapter.longest_word(["good", "bad"]) == symbols
    assert adapter.longest_word(["good", "badly"]) == symbols // 2
    assert len(adapter([("good",) * symbols])) == 1
    with pytest.raises((IndexError, RuntimeError)):
        plain_logits(model, tokenizer, ["good " * (symbols + 1)])
    with pytest.raises(ExtractionError, match="at most"):
        adapter([("good",) * (symbols + 1)])


def test_a_given_encoding_replaces_the_tokenizer():
    model = transformer()
    adapter = HuggingFaceClassifier(model, encode=lambda w: [2, *(8 + int(s) for s in w), 3])
    words = words_up_to(5, "01")
    assert adapter(words) == HuggingFaceClassifier(model, wordpiece())(words)
    assert adapter.longest_word("01") == 30
    with pytest.raises(ExtractionError, match="token id 99"):
        HuggingFaceClassifier(model, encode=lambda word: [99])(["0"])
    with pytest.raises(ExtractionError, match="would be ignored"):
        HuggingFaceClassifier(model, encode=list, separator="")


@pytest.mark.parametrize("label", ["sad", "glad"])
def test_the_empty_word_can_be_given_its_label(label):
    adapter = HuggingFaceClassifier(transformer(), wordpiece(), empty_label=label)
    head = adapter.head()
    assert adapter([(), ("good",)])[0] == label
    assert head.labels[np.argmax(head.weight @ adapter.represent([()])[0] + head.bias)] == label


def test_a_single_logit_is_read_by_its_sign():
    model, tokenizer = transformer(id2label={0: "score"}), wordpiece()
    model.classifier.bias.data -= plain_logits(model, tokenizer, ["good", "bad"]).mean()
    expected = (plain_logits(model, tokenizer, map(" ".join, WORDS))[:, 0] > 0).tolist()
    assert HuggingFaceClassifier(model, tokenizer)(WORDS) == expected
    assert set(expected) == {False, True}


@pytest.fixture
def folder(tmp_path):
    transformer().save_pretrained(tmp_path)
    wordpiece().save_pretrained(tmp_path)
    return tmp_path


def test_a_folder_loads_in_silence_and_draws_no_randomness(folder, capfd):
    capfd.readouterr()
    state = torch.get_rng_state()
    labels = HuggingFaceClassifier(folder)(WORDS)
    assert capfd.readouterr() == ("", "")
    assert torch.equal(state, torch.get_rng_state())
    assert labels == HuggingFaceClassifier(transformer(), wordpiece())(WORDS)


def test_pickled_weights_are_refused(folder):
    (folder / "model.safetensors").unlink()
    torch.save(transformer().state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(ExtractionError, match="no safetensors"):
        HuggingFaceClassifier(folder)


def test_a_model_that_brings_its_own_code_is_refused(folder):
    settings = {"model_type": "novel", "auto_map": {"AutoConfig": "novel.Config"}}
    (folder / "config.json").write_text(json.dumps(settings))
    (folder / "novel.py").write_text("raise SystemExit('the code ran')")
    with pytest.raises(ExtractionError, match="custom code"):
        HuggingFaceClassifier(folder)


def test_a_checkpoint_without_a_trained_classifier_is_refused(folder):
    transformer(auto=transformers.AutoModel).save_pretrained(folder)
    with pytest.raises(ExtractionError, match=r"classifier\.bias.*at random"):
        HuggingFaceClassifier(folder)


@pytest.mark.parametrize(
    ("pattern", "message"), [("token*", "tokenizer"), ("config.json", r"no config\.json")]
)
def test_an_incomplete_folder_is_named(folder, pattern, message):
    for path in folder.glob(pattern):
        path.unlink()
    with pytest.raises(ExtractionError, match=message):
        HuggingFaceClassifier(folder)


def test_wrong_models_and_settings_are_explained(folder):
    for arguments, options, message in [
        ([folder / "absent"], {}, "does not exist"),
        ([folder], {"device": "abacus"}, "device 'abacus'"),
        ([folder], {"empty_label": "mad"}, "labels are"),
        ([transformer()], {}, "where its tokenizer is"),
        ([transformer(), wordpiece()], {"device": "cpu"}, "move it yourself"),
        ([transformer(auto=transformers.AutoModel), wordpiece()], {}, "not a sequence classifier"),
        ([transformer(problem_type="regression"), wordpiece()], {}, "regression"),
        ([torch.nn.Linear(1, 1)], {}, "TorchModule"),
    ]:
        with pytest.raises(ExtractionError, match=message):
            HuggingFaceClassifier(*arguments, **options)


@pytest.mark.slow
def test_the_sentiment_model_from_the_hub_answers_as_its_pipeline_does():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    words = words_up_to(3, ["good", "bad", "not", "but"])
    pipeline = transformers.pipeline("text-classification", name)
    adapter = HuggingFaceClassifier(name)
    assert adapter(words) == [answer["label"] for answer in pipeline(list(map(" ".join, words)))]
    assert adapter.longest_word(["good", "bad"]) == 510
