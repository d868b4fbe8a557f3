"""Symbols as tokens: three control tokens and an unknown token, then one token per symbol."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, count, repeat

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from seq_models._base.errors import ModelError

_CONTROLS = ("PAD", "UNK", "CLS", "SEP")
PAD, _UNK, CLS, SEP = range(len(_CONTROLS))
_PRIVATE_USE = 0xE000


class Vocabulary:
    """The numbering of some symbols, for words of at most `max_length` of them."""

    def __init__(self, symbols: Iterable[str], max_length: int) -> None:
        self.symbols = tuple(symbols)
        self.max_length = max_length
        _check(self.symbols)
        self._ids = {symbol: i for i, symbol in enumerate(self.symbols, len(_CONTROLS))}
        self.size = len(_CONTROLS) + len(self.symbols)
        used = set("".join(self.symbols))
        candidates = chain(" |", map(chr, count(_PRIVATE_USE)))
        self.separator = next(c for c in candidates if c not in used)

    def encode(self, words: Sequence[Sequence[str]], what: str = "words") -> Tensor:
        """[N, T] tokens, `[CLS] word [SEP]` and then padding, as the tokenizer gives them."""
        if isinstance(words, str):
            raise ModelError(f"{what} must be a list of words. For one word, pass [{words!r}].")
        longest = max(map(len, words), default=0)
        if longest > self.max_length:
            raise ModelError(
                f"{what} hold a word of {longest} symbols, and the classifier takes "
                f"{self.max_length}. Build it with a larger ClassifierConfig(max_length=...)."
            )
        lengths = np.fromiter(map(len, words), np.int64, len(words))[:, None]
        ids = np.fromiter(map(self._ids.get, chain.from_iterable(words), repeat(_UNK)), np.int64)
        columns = np.arange(longest + 2)
        tokens = np.select([columns == 0, columns == lengths + 1], [CLS, SEP], PAD)
        tokens[(columns > 0) & (columns <= lengths)] = ids
        for index, column in np.argwhere(tokens == _UNK)[:1]:
            raise ModelError(
                f"{what}[{index}] holds {words[index][column - 1]!r}, which is not one of the "
                f"classifier's symbols {self.symbols}. A str is read one character at a time: "
                "give longer symbols in a tuple."
            )
        return torch.from_numpy(tokens)

    def tokenizer(self) -> PreTrainedTokenizerFast:
        """A tokenizer for symbols joined by `separator`. It changes neither case nor accents."""
        pad, unknown, first, last = controls = [self._spell(name) for name in _CONTROLS]
        ids = {token: i for i, token in enumerate(controls)} | self._ids
        core = Tokenizer(models.WordLevel(ids, unk_token=unknown))
        core.pre_tokenizer = pre_tokenizers.Split(self.separator, behavior="removed")
        core.post_processor = processors.TemplateProcessing(
            single=[first, "$A", last], special_tokens=[(first, CLS), (last, SEP)]
        )
        return PreTrainedTokenizerFast(  # type: ignore[no-untyped-call]
            tokenizer_object=core,
            pad_token=pad,
            unk_token=unknown,
            cls_token=first,
            sep_token=last,
            model_max_length=self.max_length + 2,
            model_input_names=["input_ids", "attention_mask"],
        )

    def _spell(self, control: str) -> str:
        # Tokenizers find a control token anywhere in the text, even inside a symbol.
        spellings = (f"[{control}{'_' * extra}]" for extra in count())
        return next(s for s in spellings if not any(s in symbol for symbol in self.symbols))


def _check(symbols: tuple[str, ...]) -> None:
    if not symbols:
        raise ModelError("A classifier needs at least one symbol.")
    for symbol in symbols:
        if not isinstance(symbol, str) or not symbol:
            raise ModelError(f"A symbol must be a non-empty str, not {symbol!r}.")
    commonest, times = Counter(symbols).most_common(1)[0]
    if times > 1:
        raise ModelError(f"The symbol {commonest!r} is given {times} times. Give each once.")
