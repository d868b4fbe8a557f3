"""The base of every study's settings."""

from collections.abc import Collection
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from dfa_experiments._base.contents import Use, revision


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

    @classmethod
    def _fitted(cls, values: dict[str, object], given: Collection[str]) -> dict[str, object]:
        """A run's values, less those of the preset that the `given` overrides make pointless."""
        return values

    def _contents(self) -> dict[str, Use]:
        """By the setting that names it, each thing whose content these settings do not decide."""
        return {}

    def _revisions(self) -> dict[str, str]:
        """Those of the contents that are not the ones which the run folder first saw."""
        try:
            found = {key: revision(use) for key, use in self._contents().items()}
        except ValueError:  # The checks will refuse it, and explain.
            return {"faulty": "faulty"}
        return {key: content for key, content in found.items() if content}

    def _within_budget(self) -> dict[str, object]:
        """The values that must change, unless the user gave them, for the budget to suffice."""
        return {}

    def _usual(self, key: str) -> object:
        """What an option such as `task.length` is when left out. KeyError if that is unknown."""
        raise KeyError(key)

    def _check(self) -> None:
        """Raises ValueError for a fault that takes work to find. It runs once, before any run."""


S = TypeVar("S", bound=Settings)

MAY_BE_FILE = "may be a file"
"""Annotates a text setting whose value can be a path, which a TOML file gives from its folder."""

CHOSEN_BY_DEVICE = "chosen by the device"
Precision = Annotated[Literal["float32", "bf16", "auto"], CHOSEN_BY_DEVICE]
"""The type of the setting `precision`. Planning replaces "auto" with one of the others."""
