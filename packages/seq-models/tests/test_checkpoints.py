"""Saving and loading weights."""

import json
from pathlib import Path

import pytest
import safetensors.torch
import torch

from seq_fixtures import SMALL, echo_data, shaken, small, tensors, users_model
from seq_models import ModelError, build_model, is_damaged, load_model, save_model
from seq_models._files.tensor_files import read_tensors, write_tensors

TOKENS = tensors(echo_data(2))[0]


@pytest.mark.parametrize("kind", SMALL)
def test_a_built_in_model_loads_from_its_file_alone(kind, tmp_path):
    model = shaken(kind, dropout=0.1).eval()
    save_model(model, tmp_path / "new" / "m.safetensors")
    loaded = load_model(tmp_path / "new" / "m.safetensors")
    assert loaded.config == model.config
    assert torch.equal(loaded(TOKENS), model(TOKENS))


def test_a_users_module_with_tied_weights_loads_into_a_new_one(tmp_path):
    def tied():
        model = torch.nn.Sequential(torch.nn.Embedding(7, 4), torch.nn.Linear(4, 7))
        model[1].weight = model[0].weight
        return model

    model = tied()
    save_model(model, tmp_path / "m")
    assert torch.equal(load_model(tmp_path / "m", into=tied())(TOKENS), model(TOKENS))
    with pytest.raises(ModelError, match="into=model"):
        load_model(tmp_path / "m")
    with pytest.raises(ModelError, match="does not fit"):
        load_model(tmp_path / "m", into=users_model())


def test_a_file_of_format_1_gives_the_logits_that_it_gave():
    samples = Path(__file__).parent / "samples"
    expected = json.loads((samples / "transformer-v1.json").read_text())
    model = load_model(samples / "transformer-v1.safetensors")
    found = model(torch.tensor([expected["tokens"]]))[0, -1]
    torch.testing.assert_close(found, torch.tensor(expected["last logits"]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r | {"format_version": 3}, "Upgrade"),
        (lambda r: r | {"kind": "other"}, "not a model file"),
        (lambda r: r | {"architecture": "mamba"}, "bad config"),
        (lambda r: r | {"config": None}, "bad config"),
        (lambda r: r | {"config": {}}, "bad config"),
        (lambda r: r | {"config": r["config"] | {"width": 10**6}}, "does not fit"),
        (lambda r: r | {"config": r["config"] | {"layers": 10**9}}, "bad config"),
    ],
)
def test_a_bad_header_is_refused(change, message, tmp_path):
    file = tmp_path / "m"
    save_model(small("lstm"), file)
    weights, record = read_tensors(file, "model")
    write_tensors(file, "model", weights, change(record))
    with pytest.raises(ModelError, match=message):
        load_model(file)


def test_missing_cut_and_pickled_files_are_refused(tmp_path):
    file = tmp_path / "m"
    with pytest.raises(ModelError, match="no such file"):
        load_model(file)
    save_model(small("lstm"), file)
    file.write_bytes(file.read_bytes()[:-5])
    with pytest.raises(ModelError, match="damaged"):
        load_model(file)
    torch.save(small("lstm").state_dict(), file)
    with pytest.raises(ModelError, match="not a safetensors file"):
        load_model(file)


def test_a_zeroed_file_fails_its_checksum(tmp_path):
    file = tmp_path / "model.safetensors"
    save_model(build_model("rnn-68k", vocab_size=3, num_classes=2), file)
    assert not is_damaged(file)
    file.write_bytes(file.read_bytes()[:-1000] + bytes(1000))
    assert is_damaged(file)
    with pytest.raises(ModelError, match="checksum"):
        load_model(file)


def test_every_flipped_bit_of_a_header_is_found(tmp_path):
    file = tmp_path / "m"
    save_model(small("rnn", layers=1, width=2), file)
    whole = file.read_bytes()
    for place in range(8 + int.from_bytes(whole[:8], "little")):
        for bit in (0, 1 + place % 7):
            file.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
            assert is_damaged(file), (place, bit)


def test_another_programs_file_is_not_damaged(tmp_path):
    safetensors.torch.save_file({"w": torch.ones(2)}, tmp_path / "m", {"format": "pt"})
    assert not is_damaged(tmp_path / "m")
    with pytest.raises(ModelError, match="not a model file"):
        load_model(tmp_path / "m")
