"""Models that an adapter could run without an error, and still answer wrongly."""

import pytest
import torch
import transformers
from torch import nn

from adapter_models import (
    SYMBOLS,
    Reader,
    chat_tokenizer,
    seeded,
    transformer,
    wordpiece,
    words_up_to,
)
from lstar_extract import (
    CausalCheckpoint,
    CausalLanguageModel,
    ExtractionError,
    HuggingFaceClassifier,
    TorchModule,
    extract,
)

WORDS = words_up_to(4, "abc", shortest=1)
QUICK = {"method": "passive", "words": WORDS, "time_limit": None}
CAUSAL = transformers.AutoModelForCausalLM
TINY = {"vocab_size": 64, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def built(kind, auto=CAUSAL, **settings):
    config = transformers.AutoConfig.for_model(kind, **TINY | settings)
    return seeded(lambda: auto.from_config(config)).eval()


class TimeMajor(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.rnn, self.out = nn.Embedding(3, 6), nn.GRU(6, 8), nn.Linear(8, 2)

    def forward(self, tokens):
        return self.out(self.rnn(self.embed(tokens))[0])


def test_a_time_major_module_is_refused_and_the_advice_mends_it():
    module = seeded(TimeMajor)
    for use in (lambda model: model(WORDS), lambda model: extract(model, "abc", **QUICK)):
        with pytest.raises(ExtractionError, match=r"other words of its batch.*tokens\.T"):
            use(TorchModule(module, "abc"))
    mended = TorchModule(module, "abc", forward=lambda tokens, _: module(tokens.T)[-1])
    columns = (torch.tensor([["abc".index(s)] for s in word]) for word in WORDS)
    assert mended(WORDS) == [int(module(column)[-1].argmax()) for column in columns]


def test_a_step_that_mixes_the_batch_is_refused():
    reader = seeded(Reader)
    mixing = reader.exposed(
        step=lambda state, tokens: reader.rnn(reader.embed(tokens[:, None]), state.flip(1))[1],
        forward=None,
    )
    with pytest.raises(ExtractionError, match="other words of its batch"):
        mixing.longest_word("abc")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_result_notes_low_precision(dtype):
    table = seeded(lambda: nn.Embedding(3, 2)).to(dtype)
    notes = extract(TorchModule(table, "abc"), "abc", **QUICK).notes
    assert any("may depend on the batch" in note for note in notes) == (dtype == torch.bfloat16)


@pytest.mark.parametrize(
    "chat", [("<s><user>", "<bot>\n", ""), ("<user>", "<bot>", ""), ("<s><user>", "<bot>", " ")]
)
def test_a_chat_model_reads_and_answers_as_in_a_chat(chat):
    tokenizer, model = chat_tokenizer(chat), transformer("gpt2", CAUSAL)

    def turns(*contents):
        return tokenizer.apply_chat_template([{"content": c} for c in contents], tokenize=False)

    adapter = CausalLanguageModel(model, ["Yes", "No"], tokenizer, template=turns("{}"))
    prompt = tokenizer.encode(turns("good good"), add_special_tokens=False)
    assert adapter.describe(["good", "good"]).endswith(f"ids {prompt}")
    answers = [tokenizer.encode(turns("good", answer))[-1] for answer in ("Yes", "No")]
    assert (adapter.head().weight == model.lm_head.weight[answers].detach().numpy()).all()


def test_a_template_with_its_own_special_tokens_gets_no_second_ones():
    adapter = HuggingFaceClassifier(transformer(), wordpiece(), template="[CLS] {} [SEP]")
    assert "tokens [CLS] good [SEP], ids" in adapter.describe(["good"])


@pytest.mark.parametrize("auto", [transformers.AutoModelForMaskedLM, CAUSAL])
def test_a_masked_language_model_is_refused(auto):
    with pytest.raises(ExtractionError, match="masked language model"):
        CausalLanguageModel(transformer("bert", auto), ["0", "1"], wordpiece())
    CausalLanguageModel(transformer("bert", CAUSAL, is_decoder=True), ["0", "1"], wordpiece())


def test_one_logit_trained_with_binary_cross_entropy_has_its_threshold_at_0():
    model = transformer(id2label={0: "glad"}, problem_type="multi_label_classification")
    words, tokenizer = words_up_to(2, SYMBOLS), wordpiece()
    logits = [model(**tokenizer(" ".join(w), return_tensors="pt")).logits.item() for w in words]
    assert HuggingFaceClassifier(model, tokenizer)(words) == [logit > 0 for logit in logits]


@pytest.mark.parametrize(
    ("kind", "setting"), [("gemma2", "final_logit_softcapping"), ("cohere", "logit_scale")]
)
def test_capped_or_scaled_logits_still_have_a_head(kind, setting):
    sizes = {"intermediate_size": 16, "num_key_value_heads": 2, "initializer_range": 0.6}
    model = built(kind, **sizes, **{setting: 2.0})
    adapter, words = CausalLanguageModel(model, SYMBOLS[:3], wordpiece()), words_up_to(3, SYMBOLS)
    head = adapter.head()
    classes = (adapter.represent(words) @ head.weight.T + head.bias).argmax(axis=1)
    assert [head.labels[i] for i in classes] == adapter(words)


def test_the_length_limit_of_mpt_is_kept():
    adapter = CausalLanguageModel(built("mpt", max_seq_len=20), ["0", "1"], wordpiece())
    assert adapter.longest_word("01") == 19


@pytest.mark.parametrize(
    ("kind", "auto", "adapter", "message"),
    [
        ("bert", "TokenClassification", HuggingFaceClassifier, "not a sequence classifier"),
        ("gpt2", "SequenceClassification", CausalCheckpoint, "not a causal language model"),
        ("gpt2", "TokenClassification", lambda m: CausalLanguageModel(m, "01"), "not a causal"),
        ("bert", "PreTraining", CausalCheckpoint, "masked language model"),
    ],
)
def test_a_folder_of_another_kind_of_model_is_refused(tmp_path, kind, auto, adapter, message):
    model = transformer(kind, getattr(transformers, f"AutoModelFor{auto}"))
    if kind == "bert":  # A published tagger often keeps the pooler that it was pretrained with.
        model.bert.pooler = transformer().bert.pooler
    model.save_pretrained(tmp_path)
    wordpiece().save_pretrained(tmp_path)
    with pytest.raises(ExtractionError, match=message):
        adapter(tmp_path)


def test_a_folder_of_ones_own_class_is_refused_if_a_layer_would_be_ignored(tmp_path):
    class Mine(transformers.BertForSequenceClassification):
        pass

    model = Mine(transformer().config)
    model.save_pretrained(tmp_path)
    HuggingFaceClassifier(tmp_path, wordpiece())
    model.extra = nn.Linear(16, 16)
    model.save_pretrained(tmp_path)
    with pytest.raises(ExtractionError, match=r"would ignore its extra\.bias"):
        HuggingFaceClassifier(tmp_path, wordpiece())


def test_scores_of_the_last_position_alone_are_read():
    table = nn.Embedding.from_pretrained(torch.eye(3))
    adapter = TorchModule(table, "abc", forward=lambda x, _: (table(x[:, -1:]), None), labels="abc")
    assert adapter(WORDS) == [word[-1] for word in WORDS]
