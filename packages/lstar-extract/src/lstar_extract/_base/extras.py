"""Optional dependencies, and what to say when one is missing."""

from importlib.util import find_spec

from .errors import ExtractionError


def require_modules(feature: str, *modules: str) -> None:
    """Raise ExtractionError, naming the extra and its install command, if a module is missing."""
    missing = [name for name in modules if find_spec(name) is None]
    if missing:
        extra = "hf" if "transformers" in modules else "torch"
        raise ExtractionError(
            f"{feature} needs the '{extra}' extra of lstar-extract (not installed: "
            f"{', '.join(missing)}). In a clone of the project, run: "
            f'pip install "./packages/lstar-extract[{extra}]"'
        )
