from functools import wraps

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import nn

from adapter_models import SYMBOLS, chat_tokenizer, seeded, trained_bpe, transformer, words_up_to
from lstar_extract import (
    ExtractionError,
    HuggingFaceLanguageModel,
    RecurrentLanguageModel,
    TorchLanguageModel,
    extract,
    extract_probabilistic,
)
from lstar_extract._adapters.decoder import _EXACT_CACHE

TOKENS = ["<s>", "</s>", "a", "b", "c"]
WORDS = words_up_to(3, "ab")


class Writer(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(5, 8), nn.Dropout(0.5)
        self.gru = nn.GRU(8, 8, **{"batch_first": True} | options)
        self.head = nn.Linear(16 if options.get("bidirectional") else 8, 5)
        self.tokens_read = 0

    def forward(self, tokens):
        self.tokens_read += tokens.numel()
        return self.head(self.dropout(self.gru(self.embedding(tokens))[0]))

    def step(self, state, tokens):
        self.tokens_read += tokens.numel()
        return self.gru(self.embedding(tokens)[:, None], state)[1]


def whole(module, **settings):
    return TorchLanguageModel(module, TOKENS, **{"start": 0, "end": 1} | settings)


def stepped(module):
    return RecurrentLanguageModel(
        module,
        TOKENS,
        start=lambda n: module.step(torch.zeros(1, n, 8), torch.zeros(n, dtype=torch.long)),
        step=module.step,
        output=lambda state: module.head(state[0]),
        end=1,
    )


def one_by_one(call, rows, columns):
    """The distributions over the columns, and the probability outside them."""
    with torch.no_grad():
        full = torch.stack([call(torch.tensor([row]))[0, -1] for row in rows]).double().softmax(1)
    ours = full[:, columns].numpy()
    return ours / ours.sum(axis=1, keepdims=True), 1 - ours.sum(axis=1)


def run(adapter, alphabet="ab", **settings):
    usual = {"max_queries": 600, "time_limit": None, "max_states": 4}
    return extract_probabilistic(adapter, alphabet, **usual | settings)


def last_only(module):
    return whole(module, forward=lambda tokens: (module(tokens)[:, [-1]], None))


def last_squeezed(module):
    return whole(module, forward=lambda tokens: module(tokens)[:, -1])


@pytest.mark.parametrize("adapt", [whole, stepped, last_only, last_squeezed])
def test_rows_and_the_outside_are_those_of_single_calls(adapt):
    module = seeded(Writer).train()
    adapter = adapt(module)
    rows, result = adapter(WORDS), run(adapter, test_words=WORDS, words=WORDS)
    assert module.training and adapter.alphabet == ("<s>", "a", "b", "c")
    ids = {word: [0, *map(TOKENS.index, word)] for word in WORDS}
    np.testing.assert_allclose(
        rows, one_by_one(module.eval(), ids.values(), [0, 2, 3, 4, 1])[0], atol=1e-6
    )
    prefixes = [word[:n] for word in WORDS for n in range(len(word) + 1)]
    truth, outside = one_by_one(module, [ids[prefix] for prefix in prefixes], [2, 3, 1])
    assert result.outside == pytest.approx(outside.mean(), abs=1e-5)
    gaps = np.abs(truth - result.automaton.next_probabilities(prefixes)).sum(axis=1) / 2
    assert result.fidelity.tvd == pytest.approx(gaps.mean(), abs=1e-5)


@pytest.mark.parametrize("adapt", [whole, stepped])
def test_a_word_is_read_once_for_all_its_prefixes(adapt):
    module = seeded(Writer)
    adapter, word = adapt(module), tuple("abbab" * 10)
    module.tokens_read = 0
    adapter([word[:n] for n in range(51)])
    assert module.tokens_read == 51


def test_new_weights_give_new_answers_and_another_fingerprint():
    module = seeded(Writer)
    adapter = stepped(module)
    before, fingerprint = run(adapter), adapter.fingerprint()
    module.load_state_dict(seeded(Writer, seed=1).state_dict())
    assert run(adapter).fidelity == run(stepped(module)).fidelity != before.fidelity
    assert adapter.fingerprint() != fingerprint


def test_without_an_end_words_are_cut_at_the_longest_input():
    result = run(whole(seeded(Writer), end=None, start=[0, 4], max_length=7))
    assert not result.automaton.probabilities[:, -1].any()
    assert result.fidelity.prefixes == 6 * result.fidelity.words


@pytest.mark.parametrize(
    ("adapter", "message"),
    [
        (lambda m: whole(Writer(bidirectional=True)), "depend on later tokens"),
        (lambda m: whole(Writer(batch_first=False)), "batch first"),
        (lambda m: whole(m, forward=lambda t: m(t)[:, -1, 0]), "at every position or the last"),
        (lambda m: whole(m, forward=lambda t: m(t).softmax(2)), "needs logits"),
        (lambda m: whole(m, forward=lambda t: m(t)[..., :3]), "returned 3 logits"),
        (lambda m: whole(m, forward=lambda t: m(t) * torch.nan), "returned NaN"),
        (lambda m: whole(m, end=2), "'a' is the token that ends a word"),
        (lambda m: whole(m, start="<s>"), "start must be given as token ids"),
        (lambda m: m, "wrap it in TorchLanguageModel"),
    ],
)
def test_a_wrong_module_is_named(adapter, message):
    with pytest.raises(ExtractionError, match=message):
        run(adapter(seeded(Writer)))


def test_extract_points_to_the_other_function():
    with pytest.raises(ExtractionError, match="Use extract_probabilistic"):
        extract(whole(seeded(Writer)), "ab")


@pytest.fixture(scope="module")
def bpe():
    return trained_bpe(pre_tokenizers.ByteLevel(add_prefix_space=False))


def causal(kind, size, **changes):
    sizes = {"vocab_size": size, "hidden_size": 16, "num_hidden_layers": 2, "head_dim": 8}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "intermediate_size": 16}
    sizes |= {"initializer_range": 0.3, "pad_token_id": 0, **_OWN.get(kind, {})}
    config = transformers.AutoConfig.for_model(kind, **sizes | changes)
    return seeded(lambda: transformers.AutoModelForCausalLM.from_config(config)).eval()


_OWN = {
    **{kind: {"sliding_window": 3} for kind in ("mistral", "gemma2", "gemma3_text", "phi3")},
    "gptj": {"rotary_dim": 4},
    "opt": {"ffn_dim": 16, "word_embed_proj_dim": 16, "init_std": 0.3},
}
_USUAL = ["gpt2", "mistral", "mamba"]
_OTHERS = [pytest.param(k, marks=pytest.mark.slow) for k in sorted(_EXACT_CACHE - {*_USUAL})]


@pytest.mark.parametrize("kind", [*_USUAL, *_OTHERS])
@pytest.mark.parametrize("prompt", ["not", "not bad not good"])
def test_cached_keys_and_values_give_the_rows_of_single_calls(bpe, kind, prompt):
    model, alphabet = causal(kind, len(bpe)), ("good", "bad")
    adapter = HuggingFaceLanguageModel(model, alphabet, bpe, prompt=prompt, end=" not")
    words = words_up_to(4, alphabet)
    rows = [bpe.encode(" ".join((prompt, *word))) for word in words]
    columns = bpe.convert_tokens_to_ids(["Ġgood", "Ġbad", "Ġnot"])
    truth = dict(zip(words, one_by_one(lambda t: model(t).logits, rows, columns)[0], strict=True))
    np.testing.assert_allclose(adapter(words), list(truth.values()), atol=1e-4)
    # As a sampler asks: length by length, in several calls, and not for every parent.
    for length in range(5):
        level = [word for word in words if len(word) == length]
        for batch in level[:1], level[2:]:
            expected = np.reshape([truth[word] for word in batch], (-1, 3))
            np.testing.assert_allclose(adapter._predict(alphabet, batch)[0], expected, atol=1e-4)
    assert not adapter._notes()
    assert adapter.describe(["bad"]).startswith(f"text {bpe.decode(rows[2])!r}, and ")


def rare_slip(model):
    """Off for one word of some batches, and only in a cached pass."""
    usual, seen = model.forward, []

    @wraps(usual)
    def forward(**options):
        output = usual(**options)
        seen.append(any(isinstance(value, transformers.Cache) for value in options.values()))
        output.logits[-1, :, 3] += seen[-1] and len(seen) > 9
        return output

    model.forward = forward
    return model


def steered(model):
    """As a hook that steers the last position does, which no shared pass can follow."""

    def steer(_, __, states):
        states[:, -1, 0] += 2

    model.transformer.h[0].mlp.register_forward_hook(steer)
    return model


def long_rope(_):
    factors = {"short_factor": [1.0] * 4, "long_factor": [9.0] * 4, "rope_type": "longrope"}
    lengths = {"original_max_position_embeddings": 5, "max_position_embeddings": 64}
    return causal("phi3", 9, rope_scaling=factors, **lengths, sliding_window=None)


@pytest.mark.parametrize("change", [rare_slip, steered, long_rope])
def test_the_plain_pass_is_the_truth(change):
    model, ids = change(causal("gpt2", 9)), {"x": 3, "y": 4}
    adapter = HuggingFaceLanguageModel(model, ids, prompt=[1, 2], end=0)
    levels = [words_up_to(n, "xy", shortest=n) for n in range(6)]
    for words in *levels, words_up_to(5, "xy"):
        rows = [[1, 2, *map(ids.get, word)] for word in words]
        truth = one_by_one(lambda t: model(input_ids=t).logits, rows, [3, 4, 0])[0]
        np.testing.assert_allclose(adapter._predict("xy", words)[0], truth, atol=1e-4)
    assert bool(adapter._notes()) == (change is steered)


@pytest.mark.parametrize(
    ("prompt", "read"),
    [
        ("good", "<s>good "),
        ("good\n", "<s>good\n"),
        ("<user>good<bot>", "<user>good<bot>"),
        ([0, 4, 3], "<s>good\n"),
        ("", "<s>"),
    ],
)
def test_the_first_symbol_has_the_tokens_that_the_model_would_write(prompt, read):
    tokenizer, model = chat_tokenizer(("<user>", "<bot>", "")), causal("gpt2", 12)
    adapter = HuggingFaceLanguageModel(model, ["Yes", "No"], tokenizer, prompt=prompt, end=11)
    for word in words_up_to(2, ["Yes", "No"]):
        texts = [read + " ".join((*word, symbol)) for symbol in ("Yes", "No")]
        yes, no = tokenizer(texts, add_special_tokens=False)["input_ids"]
        truth = one_by_one(lambda t: model(t).logits, [yes[:-1]], [yes[-1], no[-1], 11])[0]
        np.testing.assert_allclose(adapter([word]), truth, atol=1e-5)


def test_a_first_symbol_of_several_tokens_has_their_joint_probability():
    texts = ["Ċ", "Ġ", "a", "b", "Ġa", "Ġab"]
    backend = Tokenizer(models.BPE({t: i for i, t in enumerate(texts)}, [("Ġ", "a"), ("Ġa", "b")]))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer, model = (
        transformers.PreTrainedTokenizerFast(tokenizer_object=backend),
        causal("gpt2", 6),
    )
    adapter = HuggingFaceLanguageModel(model, ["ab"], tokenizer, prompt="\n", end="\n")
    with torch.no_grad():
        after = model(torch.tensor([[0, 2, 3]])).logits[0].softmax(1).numpy()
    truth = np.array([[after[0, 2] * after[1, 3], after[0, 0]], after[2, [5, 0]]])
    np.testing.assert_allclose(adapter([(), ("ab",)]), truth / truth.sum(1)[:, None], atol=1e-5)


def test_several_ends_count_together():
    listed, generating, plain = (causal("gpt2", 9, eos_token_id=e) for e in ([2, 5], 2, 0))
    generating.generation_config.eos_token_id = [5, 2]
    writer, ids = seeded(Writer).eval(), {"a": 3}
    for adapter, call in [
        (HuggingFaceLanguageModel(listed, ids, prompt=[1]), lambda t: listed(t).logits),
        (HuggingFaceLanguageModel(generating, ids, prompt=[1]), lambda t: listed(t).logits),
        (
            HuggingFaceLanguageModel(plain, ids, prompt=[1], end=[2, 5, 2]),
            lambda t: plain(t).logits,
        ),
    ]:
        ((symbol, *ends),) = one_by_one(call, [[1, 3]], [3, 2, 5])[0]
        np.testing.assert_allclose(adapter(["a"]), [[symbol, sum(ends)]], atol=1e-5)
    (truth,) = one_by_one(writer, [[0]], [0, 2, 3, 1, 4])[0]
    np.testing.assert_allclose(
        whole(writer, end=[1, 4])([""]), [[*truth[:3], truth[3:].sum()]], atol=1e-5
    )


def test_a_slightly_edited_forward_is_refused_its_cache(tmp_path):
    module = seeded(Writer)
    run(whole(module), cache=tmp_path / "a.db")
    with pytest.raises(ExtractionError, match="asked twice"):
        run(whole(module, forward=lambda tokens: 1.1 * module(tokens)), cache=tmp_path / "a.db")


def test_neither_the_prompt_nor_a_sampled_prefix_is_read_again(bpe):
    model, read = causal("gpt2", len(bpe)), []
    model.get_input_embeddings().register_forward_hook(lambda _, x, y: read.append(x[0].numel()))
    adapter = HuggingFaceLanguageModel(model, SYMBOLS[:3], bpe, prompt=" ".join(["bad"] * 40))
    result = run(adapter, SYMBOLS[:3], max_queries=3000)
    assert sum(read) < 5 * result.queries and 0.5 < result.outside < 1


def test_token_ids_need_no_tokenizer(bpe):
    adapter = HuggingFaceLanguageModel(causal("gpt2", 9), {"x": 3, "y": 4}, prompt=[1, 2], end=0)
    assert adapter.describe("yx") == "token ids [1, 2, 4, 3]" and adapter(["", "x"]).shape == (2, 3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"symbols": ["good", "goodbadnot"]}, "The symbol 'goodbadnot' is . tokens"),
        ({"end": " good bad"}, "end must be one token"),
        ({"prompt": "bad "}, "would read it twice"),
        ({"prompt": " ".join(["bad"] * 2000)}, "leave room for a word"),
        ({"symbols": {"a": 10**6}}, "not among the model's"),
    ],
)
def test_wrong_settings_are_named(bpe, settings, message):
    usual = {"symbols": ["good"], "prompt": "not", "tokenizer": bpe}
    with pytest.raises(ExtractionError, match=message):
        HuggingFaceLanguageModel(causal("gpt2", len(bpe)), **usual | settings)


def test_a_masked_model_is_refused(bpe):
    with pytest.raises(ExtractionError, match="masked language model"):
        HuggingFaceLanguageModel(transformer("bert", transformers.AutoModelForMaskedLM), "a", bpe)
