import numpy as np
import pytest
import torch
import transformers
from tokenizers import pre_tokenizers
from torch import nn

from adapter_models import SYMBOLS, seeded, trained_bpe, transformer, words_up_to
from lstar_extract import (
    ExtractionError,
    HuggingFaceLanguageModel,
    RecurrentLanguageModel,
    TorchLanguageModel,
    extract,
    extract_probabilistic,
)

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


@pytest.mark.parametrize("adapt", [whole, stepped])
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
        (lambda m: whole(m, forward=lambda t: m(t)[:, -1]), "logits at every position"),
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


def causal(kind, size):
    sizes = {"vocab_size": size, "hidden_size": 16, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 16}
    config = {
        "gpt2": lambda: transformers.GPT2Config(**sizes, n_head=2, initializer_range=0.3),
        "sliding": lambda: transformers.MistralConfig(
            **sizes, **heads, sliding_window=3, initializer_range=0.3
        ),
        "mamba": lambda: transformers.MambaConfig(**sizes, initializer_range=0.3),
    }[kind]()
    return seeded(lambda: transformers.AutoModelForCausalLM.from_config(config)).eval()


@pytest.mark.parametrize("kind", ["gpt2", "sliding", "mamba"])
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
    assert adapter.describe(["bad"]).startswith(f"text {bpe.decode(rows[2])!r}, and ")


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
