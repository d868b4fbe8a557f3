"""A task's tokens as text, for a pretrained language model."""

import re
from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from dfa_experiments._api.settings import Settings
from dfa_experiments._base.errors import ExperimentError

_NUMBERS = tuple(map(str, range(100)))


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
