import importlib
import json
import os
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from seq_models import ModelError
from seq_models.hf import ClassifierConfig, build_classifier, load_classifier

ARCHITECTURES = ["bert", "albert", "distilbert"]
AWKWARD = ["[SEP]", "x[CLS]", "[PAD]", "[PAD_]", "Good", "good", "é", "e\u0301", "\n", "##a", "\\"]
SAMPLE = Path(__file__).parent / "samples" / "classifier-v1"


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_from_pretrained_opens_the_saved_model_and_tokenizer(tmp_path, architecture):
    classifier = build_classifier(architecture, "01", ClassifierConfig(init_scale=0.5))
    classifier.save(tmp_path / "new" / "model")
    model, report = AutoModelForSequenceClassification.from_pretrained(
        tmp_path / "new" / "model", output_loading_info=True
    )
    assert not any(report.values())
    assert type(model).__name__.lower() == f"{architecture}forsequenceclassification"
    config = model.config
    assert (config.num_hidden_layers, config.num_attention_heads, config.hidden_size) == (2, 2, 32)
    words = ["", *(f"{number:b}" for number in range(60))]
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "new" / "model")
    batch = tokenizer([" ".join(word) for word in words], padding=True, return_tensors="pt")
    assert tokenizer.convert_ids_to_tokens(batch["input_ids"][3, :5]) == [
        *("[CLS]", "1", "0", "[SEP]", "[PAD]")
    ]
    logits = model(**batch).logits
    torch.testing.assert_close(classifier.model(**batch).logits, logits)
    assert classifier.predict(words).tolist() == logits.argmax(1).tolist()
    loaded = load_classifier(tmp_path / "new" / "model")
    assert (loaded.symbols, loaded.config) == (classifier.symbols, classifier.config)
    torch.testing.assert_close(loaded.model(**batch).logits, logits)


@pytest.mark.parametrize(
    ("extra", "separator"), [([], " "), ([" ", "a b"], "|"), ([" ", "|"], "\ue000")]
)
def test_each_awkward_symbol_is_one_token_of_its_own(tmp_path, extra, separator):
    symbols = AWKWARD + extra
    classifier = build_classifier("bert", symbols)
    classifier.save(tmp_path)
    assert classifier.separator == load_classifier(tmp_path).separator == separator
    for tokenizer in (classifier.tokenizer, AutoTokenizer.from_pretrained(tmp_path)):
        first, *ids, last = tokenizer(separator.join(symbols))["input_ids"]
        assert (first, last) == (tokenizer.cls_token_id, tokenizer.sep_token_id)
        assert tokenizer.convert_ids_to_tokens(ids) == symbols
        assert not set(ids) & set(tokenizer.all_special_ids)


def test_the_seed_alone_decides_the_weights():
    first, again, other = (build_classifier("bert", "01", seed=s).model for s in (1, 1, 2))
    torch.testing.assert_close(first.state_dict(), again.state_dict(), atol=0, rtol=0)
    assert not torch.equal(first.classifier.weight, other.classifier.weight)


def test_saving_again_replaces_the_classifier_and_keeps_other_files(tmp_path):
    build_classifier("bert", "01").save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    build_classifier("albert", "abc").save(tmp_path)
    assert load_classifier(tmp_path).symbols == ("a", "b", "c")
    assert files(tmp_path)["notes.txt"] == b"mine"


def test_a_full_disk_leaves_the_earlier_classifier_or_nothing(tmp_path, monkeypatch):
    build_classifier("bert", "01").save(tmp_path / "old")
    before, synced = files(tmp_path / "old"), []

    def fail_on_every_third(descriptor):
        synced.append(descriptor)
        if len(synced) % 3 == 0:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_on_every_third)
    for name in ("old", "new"):
        with pytest.raises(OSError, match="No space"):
            build_classifier("albert", "abc").save(tmp_path / name)
    assert list(tmp_path.iterdir()) == [tmp_path / "old"]
    assert files(tmp_path / "old") == before


def test_another_programs_folder_is_neither_overwritten_nor_loaded(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(ModelError, match="another program"):
        build_classifier("bert", "01").save(tmp_path)
    with pytest.raises(ModelError, match="from_pretrained"):
        load_classifier(tmp_path)
    assert files(tmp_path) == {"config.json": b'{"model_type": "bert"}'}


def test_a_folder_of_version_1_still_opens():
    assert load_classifier(SAMPLE).predict(["", "a", "ba", "ab", "bbb"]).tolist() == [0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "Upgrade"), ({"symbols": ["a"]}, "damaged"), ({}, "damaged")],
)
def test_an_altered_folder_is_refused(tmp_path, change, message):
    load_classifier(SAMPLE).save(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config["seq_models"] |= change
    (tmp_path / "config.json").write_text(json.dumps(config))
    if not change:
        (tmp_path / "model.safetensors").write_bytes(files(tmp_path)["model.safetensors"][:-9])
    with pytest.raises(ModelError, match=message):
        load_classifier(tmp_path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: build_classifier("roberta", "01"), "bert, albert, distilbert"),
        (lambda: build_classifier("bert", ""), "at least one"),
        (lambda: build_classifier("bert", "010"), "'0' is given 2 times"),
        (lambda: build_classifier("bert", [0, 1]), "non-empty str"),
        (lambda: build_classifier("bert", ["a", ""]), "non-empty str"),
        (lambda: ClassifierConfig(heads=3), "multiple"),
        (lambda: ClassifierConfig(dropout=1), "dropout"),
        (lambda: build_classifier("bert", "01").predict("0110"), "list of words"),
        (lambda: build_classifier("bert", "01").predict(["0", "02"]), r"words\[1\] holds '2'"),
        (lambda: build_classifier("bert", "01").predict(["0" * 511]), "max_length"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ModelError, match=message):
        call()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.delitem(sys.modules, "seq_models.hf")
    with pytest.raises(ModuleNotFoundError, match=r"pip install .*seq-models\[hf\]"):
        importlib.import_module("seq_models.hf")
