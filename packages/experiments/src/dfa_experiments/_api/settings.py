"""The base of every study's settings."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """The base of a study's settings: a frozen pydantic model whose fields all have defaults.

    The string under a field is its help in `experiments list STUDY`. A field `x_options` of type
    dict collects the `x.*` keys.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        protected_namespaces=(),
    )


S = TypeVar("S", bound=Settings)

MAY_BE_FILE = "may be a file"
"""Annotates a text setting whose value can be a path, which a TOML file gives from its folder."""
