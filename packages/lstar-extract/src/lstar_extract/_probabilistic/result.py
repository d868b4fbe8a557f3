"""The result of extracting a probabilistic automaton, and what can be done with it."""

import os
from pathlib import Path

from .._base.errors import require_margin
from .._course.result_file import write_record
from .._course.wording import ending
from .._report import render_report
from .records import ProbabilisticAccount, ProbabilisticEntry, smallest_within


class ProbabilisticResult(ProbabilisticAccount):
    """An extracted probabilistic automaton and the account of it.

    Attributes:
        automaton: The smallest on the frontier that no larger one beats significantly.
        fidelity: Its closeness to the model on the test words.
        ngram: The same for the best n-gram model with as many contexts as it has states.
        ngram_order: That model's n.
        unigram: The same for one state with the model's mean distribution.
        frontier: The best automaton at each size that beats all smaller ones on validation words,
            smallest first. It holds `automaton`, and nothing above `max_states`.
        outside: The mean probability, over the test prefixes, that an adapter's model gave to
            tokens outside the alphabet. It was removed before anything else; 0 for a function.
        stop_reason: "converged" if the search ran to its end and no budget held it back. Else
            "time", "queries", "interrupted" or, on an `ExtractionError`, "failed".
        queries: The prefixes asked, for any purpose, whether the model or the cache answered.
        queries_sent: The prefixes that really reached the model, with the probes of a cache.
        model_calls: The batches that were sent to the model.
        seconds: The time taken in all.
        test_source: Where the test words came from, in words.
        notes: Whatever else qualifies the result, as sentences.
    """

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
            f"{ending(self.stop_reason, self.queries)}>"
        )
