"""Optional dependencies, and what to say when one is missing."""

from importlib.util import find_spec
from typing import Literal

from ._errors import ExtractionError

_MODULES = {"torch": ("torch", "sklearn"), "hf": ("torch", "sklearn", "transformers")}


def require_extra(extra: Literal["torch", "hf"], feature: str) -> None:
    """Raise ExtractionError, with the install command, unless the extra's modules are present."""
    missing = [name for name in _MODULES[extra] if find_spec(name) is None]
    if missing:
        raise ExtractionError(
            f"{feature} needs the '{extra}' extra of lstar-extract (not installed: "
            f"{', '.join(missing)}). In a clone of the project, run: "
            f'pip install "./packages/lstar-extract[{extra}]"'
        )
