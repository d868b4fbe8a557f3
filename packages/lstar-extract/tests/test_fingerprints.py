import pytest
import torch
import transformers
from tokenizers import normalizers

from adapter_models import SYMBOLS, Reader, seeded, transformer, wordpiece, words_up_to
from lstar_extract import (
    CausalLanguageModel,
    ExtractionError,
    FunctionModel,
    HuggingFaceClassifier,
    HuggingFaceLanguageModel,
    RecurrentLanguageModel,
    TorchLanguageModel,
    TorchModule,
    extract,
)


def all_differ(adapters):
    return len({adapter.fingerprint() for adapter in adapters}) == len(adapters)


def whole(reader, encoding="abc", **settings):
    return TorchModule(reader, encoding, forward=reader.call, **settings)


@pytest.mark.parametrize("adapt", [whole, Reader.exposed])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_fingerprint_follows_the_weights(adapt, dtype):
    reader = seeded(Reader).to(dtype)
    adapter = adapt(reader)
    before = adapter.fingerprint()
    assert adapt(seeded(Reader).to(dtype).eval()).fingerprint() == before
    with torch.no_grad():
        reader.rnn.weight_hh_l1[-1, -1] += 0.1
    assert adapter.fingerprint() != before


def test_the_settings_that_change_answers_change_the_fingerprint():
    reader = seeded(Reader)
    settings = [
        {},
        {"encoding": "acb"},
        {"labels": ["x", "y", "z"]},
        {"labels": ["y", "x", "z"]},
        {"threshold": 0.0},
        {"threshold": 0.5},
        {"empty_label": 0},
        {"empty_label": 1},
    ]
    recurrent = [reader.exposed(), reader.exposed(labels="xyz")]
    assert all_differ([*(whole(reader, **some) for some in settings), *recurrent])
    same = whole(reader, {"c": 2, "a": 0, "b": 1}, pad=0, max_length=9)
    assert same.fingerprint() == whole(reader).fingerprint()


@pytest.mark.parametrize(
    "buffer",
    [
        lambda x: torch.tensor(x),
        lambda x: torch.full((2, 3), x).T,
        lambda x: torch.full((1,), x).expand(4),
        lambda x: torch.full((4,), x)[::4],
        lambda x: torch.full((2, 2), x).to_sparse(),
        lambda x: torch.empty(0, x),
        lambda x: torch.empty(x, device="meta"),
    ],
)
def test_unusual_buffers_count(buffer):
    readers = seeded(Reader), seeded(Reader)
    for value, reader in enumerate(readers, 1):
        reader.register_buffer("extra", buffer(value))
    assert all_differ(list(map(whole, readers)))


def test_text_settings_and_the_tokenizer_change_the_fingerprint():
    model, cased, larger = transformer(), wordpiece(), wordpiece()
    cased.backend_tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    larger.add_tokens(["fine"])
    assert all_differ(
        [
            *(HuggingFaceClassifier(model, t) for t in (cased, larger, wordpiece("[CLS] $A"))),
            HuggingFaceClassifier(model, wordpiece()),
            HuggingFaceClassifier(model, wordpiece(), template="not {}"),
            HuggingFaceClassifier(model, wordpiece(), template="{}not "),
            HuggingFaceClassifier(model, wordpiece(), separator=" . "),
            HuggingFaceClassifier(model, wordpiece(), empty_label="sad"),
            HuggingFaceClassifier(transformer(id2label={0: "glad", 1: "sad"}), wordpiece()),
        ]
    )


def test_a_language_models_candidates_change_the_fingerprint():
    model = transformer("gpt2", transformers.AutoModelForCausalLM)
    choices = ["good", "bad"], ["good", "not"], {"good": 5, "bad": 4}
    assert all_differ([CausalLanguageModel(model, some, wordpiece()) for some in choices])


def test_use_and_saving_leave_a_fingerprint_alone(tmp_path):
    model, tokenizer = transformer(), wordpiece()
    adapter = HuggingFaceClassifier(model, tokenizer)
    before = adapter.fingerprint()
    adapter(words_up_to(2, SYMBOLS))
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert adapter.fingerprint() == HuggingFaceClassifier(tmp_path).fingerprint() == before


def every_adapter(**name):
    """With weights that no release of torch can change."""
    reader, gpt, bert = (
        Reader(),
        transformer("gpt2", transformers.AutoModelForCausalLM),
        transformer(),
    )
    for weight in (*reader.parameters(), *gpt.parameters(), *bert.parameters()):
        weight.data.fill_(0.5)
    steps = {"start": reader.h0, "step": None, "output": None}
    return [
        whole(reader, labels="xyz", empty_label="x", **name),
        reader.exposed(threshold=1, **name),
        TorchLanguageModel(reader, "abc", start=0, end=1, **name),
        RecurrentLanguageModel(reader, "abc", **steps, **name),
        HuggingFaceClassifier(bert, wordpiece(), **name),
        CausalLanguageModel(gpt, ["0", "1"], wordpiece(), **name),
        HuggingFaceLanguageModel(gpt, ["0", "1"], wordpiece(), prompt="not", end=".", **name),
    ]


def test_every_adapter_takes_a_name_and_keeps_the_digest_that_stored_caches_hold():
    unnamed = [adapter.fingerprint() for adapter in every_adapter()]
    assert [a.fingerprint() for a in every_adapter(name="v2")] == [f"v2 {f}" for f in unnamed]
    assert [fingerprint.partition(":")[2][:8] for fingerprint in unnamed] == [
        "7b55fc2b",
        "3e1f2695",
        "14ac8647",
        "234afa50",
        "b00fc09e",
        "ccf5a2f1",
        "a609ffa6",
    ]
    with pytest.raises(ExtractionError, match="name must be a non-empty str"):
        every_adapter(name=2)


@pytest.mark.parametrize(
    "named",
    [
        lambda r: whole(r, empty_label=0, name="v1"),
        lambda r: FunctionModel(whole(r, empty_label=0), name="v1"),
    ],
)
def test_only_a_name_vouches_for_a_network(tmp_path, named):
    reader = seeded(Reader)
    settings = {
        "cache": tmp_path / "a.db",
        "method": "passive",
        "words": words_up_to(6, "abc"),
        "time_limit": None,
    }
    models = [
        whole(reader, empty_label=0),
        FunctionModel(whole(reader, empty_label=0)),
        named(reader),
        named(reader),
    ]
    cold, unnamed, adopting, trusted = (extract(m, "abc", **settings).queries_sent for m in models)
    assert cold > unnamed == adopting > 200 > 48 >= trusted
