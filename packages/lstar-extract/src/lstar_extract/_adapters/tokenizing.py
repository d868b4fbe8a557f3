"""Words to token ids by a Hugging Face tokenizer, refusing symbols that it would garble."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from .._base.errors import ExtractionError
from .encoding import Words, refuse_collisions
from .independence import encodes_independently

# Tells apart tokenizers that share a vocabulary but treat case, accents or spaces differently.
_TELLING_TEXT = "Not  BAD: the café's 1001 good-ish words."
_QUESTION, _ANSWER = "QUESTIONTEXT", "ANSWERTEXT"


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
        self.tokenizer, self._separator = tokenizer, separator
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
        tokens = " ".join(self.tokenizer.convert_ids_to_tokens(ids))
        return f"text {self.text(word)!r}, tokens {tokens}, ids {ids}"

    def sample(self) -> list[int]:
        return [*self._opening, *self._body, *self._closing]

    def identity(self) -> object:
        telling = None
        with suppress(Exception):  # a tokenizer without an unknown token raises a bare Exception
            telling = self.tokenize([_TELLING_TEXT])
        vocabulary = sorted(self.tokenizer.get_vocab().items())
        frame = self._opening, self._closing, self._types
        return self._before, self._separator, self._after, frame, vocabulary, telling

    def text(self, word: Sequence[str]) -> str:
        """What the tokenizer reads for this word."""
        return self._before + self._separator.join(word) + self._after

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """The token ids of each text, with nothing added, cut or padded."""
        encoded = self.tokenizer(
            list(texts),
            add_special_tokens=False,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        return list(encoded["input_ids"])

    def opened(self, prompt: str) -> list[int]:
        """The token ids of a prompt, after the start tokens that the tokenizer would give it."""
        opening = self._opening if self._needs_opening(prompt, prompt) else []
        return [*opening, *self.tokenize([prompt])[0]]

    def token_types(self, lengths: Sequence[int]) -> list[list[int]] | None:
        """The segment ids of rows of these lengths, or None where all are 0, as for BERT."""
        opening, body, closing = self._types
        if not any([*opening, body, *closing]):
            return None
        frame, width = len(opening) + len(closing), max(lengths)
        return [[*opening, *[body] * (n - frame), *closing, *[0] * (width - n)] for n in lengths]

    def gap_after(self, prompt: str) -> str:
        """What the model would write between a prompt that ends so and its answer."""
        if (gap := self._chat_format(prompt)[1]) is not None:
            return gap
        added = (token.content for token in self.tokenizer.added_tokens_decoder.values())
        marks = tuple(text for text in added if text.startswith(("<", "[")))
        return "" if prompt[-1:].isspace() or prompt.endswith(marks) else self._separator

    def following(self, lead: str, text: str) -> list[int]:
        """The tokens of `text` where it follows `lead`."""
        before, both, alone = self.tokenize([lead, lead + text, text])
        # The lead may merge with it, as in a BPE without separator.
        return both[len(before) :] if both[: len(before)] == before else alone

    def answer_tokens(self, lead: str, gap: str, text: str, what: str) -> list[int]:
        """The tokens of an answer where it follows `lead` and `gap`, checked to be ordinary."""
        if not isinstance(text, str):
            raise ExtractionError(f"A {what} must be a str, not {text!r}.")
        ids = self.following(lead, text if text[:1].isspace() and gap.isspace() else gap + text)
        if text != self.tokenizer.eos_token:
            self._check_tokens(what, text, ids)
        elif ids[-1:] == [self.tokenizer.eos_token_id]:
            return ids[-1:]
        return ids

    def next_token(self, text: str, what: str = "candidate") -> int:
        """The one token that `text` is where it follows a word in the template."""
        lead = self.tokenizer.decode(self._body) + self._after
        ids = self.answer_tokens(lead, self.gap_after(self._after), text, what)
        if len(ids) != 1:
            raise ExtractionError(
                f"The {what} {text!r} is {len(ids)} tokens, "
                f"{self.tokenizer.convert_ids_to_tokens(ids)}. Choose one that is a single "
                f"token, or give {what}s as a mapping to token ids."
            )
        return ids[0]

    def _check_tokens(self, what: str, text: str, ids: Sequence[int]) -> None:
        """Raise ExtractionError unless `ids`, the tokens of `text`, are ordinary ones."""
        if not ids:
            fault = "to nothing, so the model never sees it"
        elif self.tokenizer.unk_token_id in ids and self.tokenizer.unk_token not in text:
            fault = f"to the unknown token {self.tokenizer.unk_token}"
        elif special := [i for i in ids if i in self._special]:
            name = self.tokenizer.convert_ids_to_tokens(special[0])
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
            and encodes_independently(self.tokenizer, self._separator, alphabet)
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
        unknown = self.tokenizer.unk_token_id
        for text, row in zip(texts, rows, strict=True):
            if unknown in row and self.tokenizer.unk_token not in text:
                raise ExtractionError(
                    f"The text {text[:80]!r} tokenises to the unknown token, although each of "
                    f"its symbols is known. Check the separator ({self._separator!r}) and the "
                    "template; most tokenizers need a space between symbols."
                )
        return rows

    def _leave_out_doubles(self) -> None:
        """Add no special tokens that the template has, or that its chat format does without."""
        opening, body, closing = self._types
        if not self._needs_opening(self._before, self._after):
            self._opening, opening = [], []
        if self._closing and self.tokenize([self._after])[0][-len(closing) :] == self._closing:
            self._closing, closing = [], []
        self._types = opening, body, closing

    def _needs_opening(self, beginning: str, ending: str) -> bool:
        def opens(text: str) -> bool:
            return self.tokenize([text])[0][: len(self._opening)] == self._opening

        chat = self._chat_format(ending)[0]
        return not opens(beginning) and (chat is None or opens(chat))

    def _chat_format(self, ending: str) -> tuple[str | None, str | None]:
        """If a chat prompt ends so: the text before the user's turn, and that before the answer."""
        turns = [{"role": "user", "content": _QUESTION}, {"role": "assistant", "content": _ANSWER}]
        with suppress(Exception):  # there may be no chat template, or one that dislikes the turns
            render = partial(self.tokenizer.apply_chat_template, tokenize=False)
            prompt = render(turns[:1], add_generation_prompt=True)
            opening, _, closing = prompt.partition(_QUESTION)
            if closing.strip() and ending.endswith(closing):
                gap = render(turns).removeprefix(prompt).partition(_ANSWER)[0]
                return opening, None if gap.strip() else gap
        return None, None

    def _frame(self) -> tuple[list[int], list[int], list[int], tuple[list[int], int, list[int]]]:
        """The tokens before, of and after some text, and the segment ids of those three parts."""
        for token in range(len(self.tokenizer)):
            if token in self._special:
                continue
            probe = self.tokenizer(self.tokenizer.decode([token]), return_special_tokens_mask=True)
            ids, added = probe["input_ids"], probe["special_tokens_mask"]
            if 0 in added:
                start, stop = added.index(0), len(ids) - added[::-1].index(0)
                types = probe.get("token_type_ids") or [0] * len(ids)
                segments = types[:start], types[start], types[stop:]
                return ids[:start], ids[start:stop], ids[stop:], segments
        raise ExtractionError("The tokenizer has special tokens only. Give it a vocabulary.")
