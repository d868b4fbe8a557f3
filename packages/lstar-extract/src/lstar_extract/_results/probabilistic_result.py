"""The result of extracting a probabilistic automaton, and what can be done with it."""

import os
from pathlib import Path

from .._base.errors import require_margin
from .._base.probabilistic_records import ProbabilisticAccount, ProbabilisticEntry
from .report import render_report
from .report.pictured import smallest_within
from .result_file import write_record


class ProbabilisticResult(ProbabilisticAccount):
    __doc__ = ProbabilisticAccount.__doc__

    def smallest(self, within: float = 0.01) -> ProbabilisticEntry:
        """Return the smallest frontier entry whose validation TVD is `within` of the best one.

        The test words play no part, so the entry's `fidelity` stays unbiased.

        Raises:
            ExtractionError: `within` is not a number from 0 to 1.
        """
        require_margin(within)
        return smallest_within(self, float(within))

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the whole result to `result.json` in the folder, and return that file's path.

        Raises:
            ExtractionError: The folder cannot be written, or its `result.json` is not a result.
        """
        return write_record(self, folder)

    def _repr_html_(self) -> str:
        return render_report(self)

    def __repr__(self) -> str:
        return (
            f"<ProbabilisticResult: {self.automaton.num_states} states, {self.fidelity}, "
            f"{self.stop_reason} after {self.queries:,} queries>"
        )
