"""The result of an extraction: its account, and what can be done with it."""

import os
from pathlib import Path
from typing import Any

from .._base.errors import require_margin
from .._course.result_file import read_record, write_record
from .._course.wording import ending
from .._probabilistic.result import ProbabilisticResult
from .._report import render_report
from .records import Account, FrontierEntry

# Keeps an entry that lies exactly `within` below the best, however the two rates were rounded.
_ROUNDING = 1e-12


class Result(Account):
    """An extracted automaton and the account of it.

    Attributes:
        automaton: Minimal; a DFA for Boolean or 0/1 labels or with `accept`, else a MooreMachine.
        fidelity: C(T,A), its agreement with the model on test words that learning never asked.
        frontier: The best automaton at each size that beats all smaller ones on validation words,
            smallest first. It holds `automaton`, and nothing above `max_states`.
        fidelity_by_length: Fidelity on the test words of each length.
        fidelity_by_class: Fidelity on the test words to which the model gives each label.
        disagreements: The test words on which the model and the automaton differ, shortest first.
        stop_reason: "converged" if the method ran to its end, else "time", "queries",
            "interrupted" or, on an `ExtractionError`, "failed".
        method: The method's name.
        queries: The words asked, for any purpose, whether the model or the cache answered.
        model_calls: The batches that were sent to the model.
        seconds: The time taken in all.
        test_source: Where the test words came from, in words.
        test_labels: The model's label for each word that `fidelity` counts, spelt as the
            automaton's labels are.
        test_words_asked: How many test words learning asked about, which were therefore dropped.
        notes: Whatever else qualifies the result, such as words left out, as sentences.
        target: The comparison with `target`, if one was given.
        surrogate: The surrogate's own scores, if one was trained.
        fidelity_longer: The agreement on words longer than all given ones; None if there are none.
        held_out: The test words kept, dropped and fresh, and the longer words.
        readable: The entry of `automaton` if that has at most 30 states, else the one that would
            be chosen under that cap.
        queries_sent: The words that really reached the model, with the probes of a cache.
    """

    def smallest(self, within: float = 0.01) -> FrontierEntry:
        """Return the smallest frontier entry whose validation rate is `within` of the best one.

        The test words play no part, so the entry's `fidelity` stays unbiased. Without validation
        words nothing can be judged, and this is the entry of the chosen automaton.

        Raises:
            ExtractionError: `within` is not a number from 0 to 1.
        """
        require_margin(within)
        judged = [entry for entry in self.frontier if entry.validation.count]
        if not judged:
            chosen = FrontierEntry(self.automaton, self.fidelity, self.fidelity_longer)
            return next((e for e in self.frontier if e.automaton == self.automaton), chosen)
        least = max(entry.validation.rate for entry in judged) - float(within) - _ROUNDING
        return next(entry for entry in judged if entry.validation.rate >= least)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the whole result to `result.json` in the folder, and return that file's path.

        The folder is made if it is missing. An earlier result in it is replaced atomically.

        Raises:
            ExtractionError: The folder cannot be written, or its `result.json` is not a result.
        """
        return write_record(self, folder)

    def _repr_html_(self) -> str:
        return render_report(self)

    def __repr__(self) -> str:
        longer = "" if self.fidelity_longer is None else f", on longer words {self.fidelity_longer}"
        return (
            f"<Result: {type(self.automaton).__name__} of {self.automaton.num_states} states, "
            f"fidelity {self.fidelity}{longer}, {ending(self.stop_reason, self.queries)}>"
        )


def load_result(folder: str | os.PathLike[str]) -> Any:
    """Return the result that `Result.save` or the command wrote to a folder, equal to the original.

    It is a `Result` or a `ProbabilisticResult`. The path of the `result.json` itself will do too.

    Raises:
        ExtractionError: There is no saved result, it is damaged, or a later release wrote it.
    """
    return read_record((Result, ProbabilisticResult), folder)
