"""The result of an extraction: its account, and what can be done with it."""

from .._base.records import Account
from .report import render_report


class Result(Account):
    __doc__ = Account.__doc__

    def _repr_html_(self) -> str:
        return render_report(self)

    def __repr__(self) -> str:
        return (
            f"<Result: {type(self.automaton).__name__} of {self.automaton.num_states} states, "
            f"fidelity {self.fidelity}, {self.stop_reason} after {self.queries:,} queries>"
        )
