"""How a template meets the tokenizer's own special tokens, and the answer that follows it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_QUESTION, _ANSWER = "QUESTIONTEXT", "ANSWERTEXT"


@dataclass(frozen=True)
class ChatFormat:
    """The text before a user's turn, and that between the prompt and the model's answer."""

    opening: str
    gap: str | None


def chat_format(tokenizer: Any, after: str) -> ChatFormat | None:
    """The tokenizer's chat format, if the text `after` the word ends as that format's prompts."""
    if not after or not getattr(tokenizer, "chat_template", None):
        return None
    turns = [{"role": "user", "content": _QUESTION}, {"role": "assistant", "content": _ANSWER}]
    with suppress(Exception):  # a chat template may raise anything on turns that it dislikes
        prompt = tokenizer.apply_chat_template(
            turns[:1], tokenize=False, add_generation_prompt=True
        )
        whole = tokenizer.apply_chat_template(turns, tokenize=False)
        opening, _, ending = prompt.partition(_QUESTION)
        if ending.strip() and after.endswith(ending):
            gap = whole.removeprefix(prompt).partition(_ANSWER)[0]
            return ChatFormat(opening, None if gap.strip() else gap)
    return None


def gap_before_answer(tokenizer: Any, after: str, separator: str) -> str:
    """What the model would write between a prompt that ends in `after` and its answer."""
    if (chat := chat_format(tokenizer, after)) and chat.gap is not None:
        return chat.gap
    added = tuple(token.content for token in tokenizer.added_tokens_decoder.values())
    marks = tuple(text for text in added if text.startswith(("<", "[")))
    return "" if after[-1:].isspace() or after.endswith(marks) else separator
