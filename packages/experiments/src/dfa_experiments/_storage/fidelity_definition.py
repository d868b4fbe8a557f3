"""Which words a run's fidelities counted. Figures of two definitions must never be pooled."""

import sys
from collections.abc import Iterable

from dfa_experiments._storage.records import Config, Definition, Result

COLUMN = "fidelity definition"
"""It stands among the settings, and no setting's name can have a space."""

_EXTRACTING_IN_0_1 = {
    *("extract-ablation", "extract-architectures", "extract-effectiveness", "extract-explain"),
    *("icl-extract", "quickstart"),
}


def definition_in_use() -> Definition | None:
    """For a run just measured in this process. A user's study need not say that it extracts."""
    return "unasked" if "lstar_extract" in sys.modules else None


def measures_fidelity(config: Config, results: Iterable[Result]) -> bool:
    """Older runs do not say, so a user's study is known by its first newer run."""
    built_in = all(run.source is None for run in config.runs)
    return (built_in and config.study in _EXTRACTING_IN_0_1) or any(
        result.fidelity_definition == "unasked" for result in results
    )
