"""A language model's tokens for a task's prompts, checked against its own tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfa_experiments._base.errors import ExperimentError

_CURE = "Choose other format.* settings, such as names of one letter after a space."


@dataclass(frozen=True)
class Prompts:
    """Token ids.

    Attributes:
        prefix: What all prompts begin with.
        rows: The rest of each, as far as the last prediction reads it.
        columns: For each row, where the logits of its scored positions stand.
        candidates: For each class, the token that writes it.
    """

    prefix: list[int]
    rows: list[list[int]]
    columns: list[NDArray[np.int64]]
    candidates: list[int]


def tokenized(
    tokenizer: Any, instruction: str, pieces: Sequence[str], num_classes: int, data: Any
) -> Prompts:
    """`pieces` has the text of each of the data's tokens. Class i is token i.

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

    start = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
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
        columns.append(np.cumsum(sizes[own])[asked] - 1 + len(lead))
        rows.append(ids[: columns[-1].max() + 1])
    return Prompts(start + opening, rows, columns, [ids[-1] for ids in table[:num_classes]])
