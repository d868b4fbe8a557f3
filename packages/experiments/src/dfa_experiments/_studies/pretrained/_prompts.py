"""A task's prompts as text, and as a language model's tokens, checked against its tokenizer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from string import ascii_lowercase, ascii_uppercase
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.errors import ExperimentError

_NUMBERS = tuple(map(str, range(100)))
_CURE = "Choose other format.* settings, such as names of one letter after a space."


def _has_one_gap(template: str) -> str:
    if template.count("{}") != 1:
        raise ValueError("it must hold {} once, where the name goes")
    return template


def _names(value: Any) -> Any:
    return [str(name) for name in value] if isinstance(value, list) else list(str(value))


Text = Annotated[str, AfterValidator(lambda text: text.replace("\\n", "\n"))]
Template = Annotated[Text, AfterValidator(_has_one_gap)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


class PromptFormat(Settings):
    """The `format.*` settings. In a text, backslash and n stand for a new line.

    Attributes:
        instruction: What every prompt begins with.
        symbols: The names of the states, or of RegBench's letters: a list, or single characters.
        actions: The names of the actions.
        symbol: The text of a state or letter, with {} for its name.
        action: The same for an action.
        separator: What ends a demonstration or a string.
        query: What stands before the query, and in place of a hidden state.
    """

    instruction: Text = "All lines follow the same rules.\n"
    symbols: Names = tuple(ascii_uppercase)
    # Not small letters, which a model takes for the capitals that name the states.
    actions: Names = _NUMBERS
    symbol: Template = " {}"
    action: Template = " {}"
    separator: Text = "\n"
    query: Text = " ?"

    def pieces(self, token_names: Sequence[str], num_classes: int) -> list[str]:
        """The text of each token but the last, which pads. Class i is token i."""
        actions = sum(bool(re.fullmatch(r"a[0-9]+", name)) for name in token_names)
        pieces = []
        for key, template, count in (
            ("symbols", self.symbol, num_classes),
            ("actions", self.action, actions),
        ):
            if len(names := getattr(self, key)) < count:
                raise ExperimentError(
                    f"The task needs {count} names in format.{key}, which has {len(names)}."
                )
            pieces += [template.replace("{}", name) for name in names[:count]]
        pieces = [*pieces, self.separator, self.query][: len(token_names) - 1]
        for piece in pieces:
            if not piece or pieces.count(piece) > 1:
                raise ExperimentError(
                    f"Every token needs a text of its own, but the format gives {piece!r} to "
                    f"{pieces.count(piece)} of them. Change the format.* settings."
                )
        return pieces


FORMATS: dict[str, dict[str, Any]] = {
    "letters": {},
    "digits": {"symbols": list(_NUMBERS), "actions": ascii_lowercase},
    "arrows": {"action": " -{}->"},
}


@dataclass(frozen=True)
class Prompts:
    """Token ids.

    Attributes:
        rows: Each prompt, as far as the last prediction reads it.
        columns: For each row, where the logits of its scored positions stand.
        candidates: For each class, the token that writes it.
    """

    rows: list[list[int]]
    columns: list[NDArray[np.int64]]
    candidates: list[int]


def tokenized(
    tokenizer: Any,
    head: list[int],
    instruction: str,
    pieces: Sequence[str],
    num_classes: int,
    data: Any,
) -> Prompts:
    """`head` is the instruction after any start tokens, and `pieces` has each token's text.

    The classes may share their first tokens, as " 1" and " 2" do where digits stand alone, and are
    then told apart by their last. Raises ExperimentError unless each text is written with the same
    tokens wherever it stands, because a model could otherwise be scored on a token that it would
    never write.
    """

    def encode(text: str) -> list[int]:
        return list(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    # Some tokenizers put a space before a text, so each piece is read after another.
    anchor = encode(pieces[0])
    table: list[list[int]] = []
    for piece in pieces:
        ids = encode(pieces[0] + piece)
        if ids[: len(anchor)] != anchor or len(ids) == len(anchor):
            raise ExperimentError(
                f"The tokenizer gives {piece!r} no token of its own after {pieces[0]!r}. {_CURE}"
            )
        if unknown := set(ids) & set(tokenizer.all_special_ids):
            name = tokenizer.convert_ids_to_tokens(min(unknown))
            raise ExperimentError(f"The tokenizer reads {piece!r} as {name}. {_CURE}")
        if ids[len(anchor) :] in table:
            twin = pieces[table.index(ids[len(anchor) :])]
            raise ExperimentError(f"The tokenizer reads {piece!r} as it does {twin!r}. {_CURE}")
        table.append(ids[len(anchor) :])
    lead = min(table[:num_classes], key=len)[:-1]
    for piece, ids in zip(pieces[:num_classes], table, strict=False):
        if ids[:-1] != lead:
            raise ExperimentError(
                f"The symbols must differ in their last token alone, but {piece!r} is written as "
                f"{tokenizer.convert_ids_to_tokens(ids)}. {_CURE}"
            )

    opening, sizes = encode(instruction), np.array([len(ids) for ids in table])
    rows, columns = [], []
    for tokens, length, positions in zip(data.tokens, data.lengths, data.positions, strict=True):
        own, asked = tokens[:length], positions[positions >= 0]
        ids = [token for index in own for token in table[index]]
        whole = encode(instruction + "".join(pieces[index] for index in own))
        if whole != opening + ids:
            pairs = zip_longest(whole, opening + ids)
            at = next(index for index, (a, b) in enumerate(pairs) if a != b)
            near = tokenizer.convert_ids_to_tokens(whole[max(0, at - 1) : at + 2])
            raise ExperimentError(
                f"The tokenizer merges or splits the prompt's parts, as in {near}. {_CURE}"
            )
        for index in np.unique(own[asked + 1]):
            if table[index][: len(lead)] != lead:
                raise ExperimentError(
                    f"{pieces[index]!r} stands for a hidden state, but does not begin with the "
                    f"tokens {tokenizer.convert_ids_to_tokens(lead)} as the states do. {_CURE}"
                )
        columns.append(len(head) + np.cumsum(sizes[own])[asked] - 1 + len(lead))
        rows.append((head + ids)[: columns[-1].max() + 1])
    return Prompts(rows, columns, [ids[-1] for ids in table[:num_classes]])
