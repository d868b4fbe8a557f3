"""Words to token ids by a Hugging Face tokenizer, refusing symbols that it would garble."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from .._base.errors import ExtractionError
from .encoding import Words, refuse_collisions
from .independence import encodes_independently
from .prompts import chat_format, gap_before_answer

# Tells apart tokenizers that share a vocabulary but treat case, accents or spaces differently.
_TELLING_TEXT = "Not  BAD: the café's 1001 good-ish words."


class TextEncoding:
    """Joins the symbols with `separator`, fills in `template` and tokenises the text.

    With `closed=False` the special tokens after the text are left off, so a model can go on.
    """

    def __init__(
        self, tokenizer: Any, separator: str, template: str, *, closed: bool = True
    ) -> None:
        if not isinstance(separator, str):
            raise ExtractionError(f"separator must be a string such as ' ', not {separator!r}.")
        if not isinstance(template, str) or template.count("{}") != 1:
            raise ExtractionError(
                f"template must hold {{}} exactly once, where the word goes; got {template!r}."
            )
        self._tokenizer, self._separator = tokenizer, separator
        self._before, self._after = template.split("{}")
        self._special = set(tokenizer.all_special_ids) | {
            i for i, token in tokenizer.added_tokens_decoder.items() if token.special
        }
        self._opening, self._body, closing, self._types = self._frame()
        self._closing = closing if closed else []
        self._leave_out_doubles()
        self._first: dict[str, list[int]] = {}
        self._later: dict[str, list[int]] | None = None

    def __call__(self, words: Words) -> list[list[int]]:
        symbols = set(chain.from_iterable(words))
        if not symbols <= self._first.keys():
            self.measure(sorted(symbols))
        bodies = self._tokenize_words(words) if self._later is None else self._look_up(words)
        return [[*self._opening, *body, *self._closing] for body in bodies]

    def describe(self, word: Sequence[str]) -> str:
        ids = self([word])[0]
        tokens = " ".join(self._tokenizer.convert_ids_to_tokens(ids))
        return f"text {self.text(word)!r}, tokens {tokens}, ids {ids}"

    def sample(self) -> list[int]:
        return [*self._opening, *self._body, *self._closing]

    def identity(self) -> object:
        telling = None
        with suppress(Exception):  # a tokenizer without an unknown token raises a bare Exception
            telling = self.tokenize([_TELLING_TEXT])
        vocabulary = sorted(self._tokenizer.get_vocab().items())
        frame = self._opening, self._closing, self._types
        return self._before, self._separator, self._after, frame, vocabulary, telling

    def text(self, word: Sequence[str]) -> str:
        """What the tokenizer reads for this word."""
        return self._before + self._separator.join(word) + self._after

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """The token ids of each text, with nothing added, cut or padded."""
        encoded = self._tokenizer(
            list(texts),
            add_special_tokens=False,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        return list(encoded["input_ids"])

    def opened(self, text: str) -> list[int]:
        """The token ids of a text, after the tokenizer's start tokens unless it has them."""
        return [*([] if self._opens(text) else self._opening), *self.tokenize([text])[0]]

    def token_types(self, lengths: Sequence[int]) -> list[list[int]] | None:
        """The segment ids of rows of these lengths, or None where all are 0, as for BERT."""
        opening, body, closing = self._types
        if not any([*opening, body, *closing]):
            return None
        frame, width = len(opening) + len(closing), max(lengths)
        return [[*opening, *[body] * (n - frame), *closing, *[0] * (width - n)] for n in lengths]

    def next_token(self, candidate: str, what: str = "candidate") -> int:
        """The one token that `candidate` is where it follows the prompt."""
        if not isinstance(candidate, str):
            raise ExtractionError(f"A {what} must be a str, not {candidate!r}.")
        lead = self._tokenizer.decode(self._body) + self._after
        gap = gap_before_answer(self._tokenizer, self._after, self._separator)
        answer = candidate if candidate[:1].isspace() and gap.isspace() else gap + candidate
        before, after = self.tokenize([lead, lead + answer])
        ids = after[len(before) :] if after[: len(before)] == before else None
        if ids is None:  # the lead merged with it, as in a BPE without separator
            ids = self.tokenize([answer])[0]
        if candidate != self._tokenizer.eos_token:
            self._check_tokens(what, candidate, ids)
        elif ids[-1:] == [self._tokenizer.eos_token_id]:
            ids = ids[-1:]
        if len(ids) != 1:
            raise ExtractionError(
                f"The {what} {candidate!r} is {len(ids)} tokens, "
                f"{self._tokenizer.convert_ids_to_tokens(ids)}. Choose one that is a single "
                f"token, or give {what}s as a mapping to token ids."
            )
        return ids[0]

    def _check_tokens(self, what: str, text: str, ids: Sequence[int]) -> None:
        """Raise ExtractionError unless `ids`, the tokens of `text`, are ordinary ones."""
        if not ids:
            fault = "to nothing, so the model never sees it"
        elif self._tokenizer.unk_token_id in ids and self._tokenizer.unk_token not in text:
            fault = f"to the unknown token {self._tokenizer.unk_token}"
        elif special := [i for i in ids if i in self._special]:
            name = self._tokenizer.convert_ids_to_tokens(special[0])
            fault = f"to the special token {name}, which the model takes as a control signal"
        else:
            return
        raise ExtractionError(
            f"The {what} {text!r} tokenises {fault}. Use text from the tokenizer's vocabulary."
        )

    def measure(self, alphabet: Sequence[str]) -> tuple[int, int]:
        first = dict(zip(alphabet, self.tokenize(alphabet), strict=True))
        for symbol, ids in first.items():
            self._check_tokens("symbol", symbol, ids)
        refuse_collisions(first)
        pairs = self.tokenize([self._separator.join((s, s)) for s in alphabet])
        later = {s: pair[len(first[s]) :] for s, pair in zip(alphabet, pairs, strict=True)}
        probes = [(s, s) for s in alphabet] + [tuple(alphabet), tuple(reversed(alphabet))]
        tokenized = self._tokenize_words(probes)

        self._first, self._later = first, later
        bare = not self._before and not self._after
        if not (
            bare
            and encodes_independently(self._tokenizer, self._separator, alphabet)
            and self._look_up(probes) == tokenized
        ):
            self._later = None

        each = max(map(len, [*first.values(), *later.values()]))
        fixed = len(self._opening) + len(self._closing)
        if self._later is not None:
            return fixed + max(map(len, first.values())) - each, each
        if not self._separator.isspace():  # tokens may merge and split anywhere, down to bytes
            each = max(each, *(len((self._separator + s).encode()) for s in alphabet))
        # A template may gain a token at either joint.
        return fixed + (0 if bare else 2 + len(self.tokenize([self.text(())])[0])), each

    def _look_up(self, words: Words) -> list[list[int]]:
        first, later = self._first, (self._later or {}).__getitem__
        return [
            [*first[word[0]], *chain.from_iterable(map(later, word[1:]))] if word else []
            for word in words
        ]

    def _tokenize_words(self, words: Words) -> list[list[int]]:
        texts = [self.text(word) for word in words]
        rows = self.tokenize(texts) if texts else []
        unknown = self._tokenizer.unk_token_id
        for text, row in zip(texts, rows, strict=True):
            if unknown in row and self._tokenizer.unk_token not in text:
                raise ExtractionError(
                    f"The text {text[:80]!r} tokenises to the unknown token, although each of "
                    f"its symbols is known. Check the separator ({self._separator!r}) and the "
                    "template; most tokenizers need a space between symbols."
                )
        return rows

    def _leave_out_doubles(self) -> None:
        """Add no special tokens that the template has, or that its chat format does without."""
        opening, body, closing = self._types
        chat = chat_format(self._tokenizer, self._after)
        if self._opens(self._before) or (chat and not self._opens(chat.opening)):
            self._opening, opening = [], []
        if self._closing and self.tokenize([self._after])[0][-len(closing) :] == self._closing:
            self._closing, closing = [], []
        self._types = opening, body, closing

    def _opens(self, text: str) -> bool:
        return self.tokenize([text])[0][: len(self._opening)] == self._opening

    def _frame(self) -> tuple[list[int], list[int], list[int], tuple[list[int], int, list[int]]]:
        """The tokens before, of and after some text, and the segment ids of those three parts."""
        for token in range(len(self._tokenizer)):
            if token in self._special:
                continue
            probe = self._tokenizer(
                self._tokenizer.decode([token]), return_special_tokens_mask=True
            )
            ids, added = probe["input_ids"], probe["special_tokens_mask"]
            if 0 in added:
                start, stop = added.index(0), len(ids) - added[::-1].index(0)
                types = probe.get("token_type_ids") or [0] * len(ids)
                segments = types[:start], types[start], types[stop:]
                return ids[:start], ids[start:stop], ids[stop:], segments
        raise ExtractionError("The tokenizer has special tokens only. Give it a vocabulary.")
