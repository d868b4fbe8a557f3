"""Which words a run's fidelities counted. Figures of two definitions must never be pooled."""

import sys

from dfa_experiments._base.records import Definition

COLUMN = "fidelity definition"
"""It stands among the settings, and no setting's name can have a space."""


def definition_in_use() -> Definition | None:
    """For a run just measured in this process. A user's study need not say that it extracts."""
    return "unasked" if "lstar_extract" in sys.modules else None
