"""Tiny untrained networks and tokenizers, built without a download."""

from itertools import product

import torch
import transformers
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)
from torch import nn

from lstar_extract import RecurrentModule

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
VOCABULARY = [*SPECIAL, "good", "bad", "not", "but", "0", "1", "##ly", "##0", "##1", "."]
SYMBOLS = ("good", "bad", "not", "badly")
_SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_SETTINGS = {
    "bert": {**_SIZES, "intermediate_size": 16},
    "albert": {**_SIZES, "intermediate_size": 16, "embedding_size": 8},
    "distilbert": {"dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 16},
    "roberta": {**_SIZES, "intermediate_size": 16, "pad_token_id": 0},
    "fnet": {"hidden_size": 16, "num_hidden_layers": 1, "intermediate_size": 16},
    "gpt2": {"n_embd": 16, "n_layer": 1, "n_head": 2, "bos_token_id": 2, "eos_token_id": 3},
}


def words_up_to(length, alphabet, shortest=0):
    return [word for n in range(shortest, length + 1) for word in product(alphabet, repeat=n)]


def wordpiece(template="[CLS] $A [SEP]", **options):
    backend = Tokenizer(models.WordPiece({t: i for i, t in enumerate(VOCABULARY)}))
    backend.normalizer = normalizers.BertNormalizer()
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.TemplateProcessing(
        template, special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    names = dict(zip(["pad_token", "unk_token", "cls_token", "sep_token"], SPECIAL, strict=True))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **names, **options)


def trained_bpe(pre_tokenizer):
    """Learns merges wherever the pre-tokenizer lets it, across spaces too."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizer
    texts = [glue.join(word) for word in words_up_to(3, SYMBOLS) for glue in (" ", "")]
    backend.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=60, show_progress=False))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend)


def chat_tokenizer(chat):
    texts = ["<s>", "<user>", "<bot>", "Ċ", "good", "Ġgood", "Yes", "ĠYes", "No", "ĠNo", "Ġ", "?"]
    backend = Tokenizer(models.WordLevel({text: i for i, text in enumerate(texts)}, "?"))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(texts[:3])
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    opening, prompt, gap = chat
    template = (
        f"{opening}{{{{ messages[0].content }}}}{{{{ {prompt!r} }}}}"
        f"{{% if messages[1] %}}{gap}{{{{ messages[1].content }}}}{{% endif %}}"
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", chat_template=template
    )


def seeded(build, seed=0):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return build()


def transformer(kind="bert", auto=transformers.AutoModelForSequenceClassification, **changes):
    """Its weights are large, so that its labels depend on the word."""
    settings = {
        "vocab_size": 64,
        "max_position_embeddings": 32,
        "initializer_range": 0.6,
        "id2label": {0: "sad", 1: "glad"},
        **_SETTINGS[kind],
        **changes,
    }
    config = transformers.AutoConfig.for_model(kind, **settings)
    return seeded(lambda: auto.from_config(config)).eval()


def plain_logits(model, tokenizer, texts):
    """The reference: one text at a time, the way the transformers manual does it."""
    with torch.no_grad():
        return torch.cat([model(**tokenizer(text, return_tensors="pt")).logits for text in texts])


class Reader(nn.Module):
    """A recurrent classifier with its own `forward(x, lengths, h0)`."""

    def __init__(self, layer=nn.GRU, layers=2, classes=3):
        super().__init__()
        self.embed = nn.Embedding(3, 6)
        self.rnn = layer(6, 8, layers, batch_first=True)
        self.drop = nn.Dropout(0.5)
        self.out = nn.Linear(8, classes)
        for weight in self.parameters():
            nn.init.normal_(weight)

    def h0(self, count):
        state = torch.full((self.rnn.num_layers, count, 8), 0.3)
        return (state, -state) if isinstance(self.rnn, nn.LSTM) else state

    def forward(self, x, lengths, h0):
        every, _ = self.rnn(self.embed(x), h0)
        return self.out(self.drop(every[torch.arange(len(x)), lengths - 1]))

    def call(self, tokens, lengths):
        return self(tokens, lengths, self.h0(len(tokens)))

    def label(self, word):
        tokens = torch.tensor([["abc".index(symbol) for symbol in word]])
        return int(self.call(tokens, torch.tensor([len(word)])).argmax())

    def exposed(self, **changes):
        parts = {
            "start": self.h0,
            "step": lambda state, tokens: self.rnn(self.embed(tokens[:, None]), state)[1],
            "output": lambda state: self.out((state[0] if isinstance(state, tuple) else state)[-1]),
            "forward": self.call,
        }
        return RecurrentModule(self, "abc", **parts | changes)
