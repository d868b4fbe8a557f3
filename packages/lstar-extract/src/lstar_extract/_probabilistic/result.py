"""What `extract_probabilistic` returns."""

from dataclasses import dataclass
from typing import ClassVar

from dfa_core import ProbabilisticAutomaton

from .._base.errors import require_margin
from .._course.result import FORMAT, Account


@dataclass(frozen=True)
class ProbabilisticFidelity:
    """How close an automaton's next-symbol distributions are to the model's.

    Each figure is a mean over the prefixes of the test words, with their repeats. Each interval
    is a 95% percentile bootstrap over those words, or the figure's whole range with only one.

    Attributes:
        tvd: The total variation distance, which is half the L1 distance, from 0 to 1.
        kl: KL(model || automaton) in nats. The automaton's probabilities are first raised to a
            floor of 1e-6 and scaled to sum to 1, so one prefix adds about 13.8 at most.
        agreement: How often the automaton's likeliest symbol is one of the model's likeliest.
            Symbols within 1e-6 of the greatest probability tie, and the end counts as a symbol.
            Where several tie in the automaton, the prefix scores the share of them that are right.
        prefixes: The number of prefixes.
        words: The number of test words that hold any of them.
        unseen: The same on the prefixes that learning never used; None if there are none.
    """

    tvd: float
    tvd_interval: tuple[float, float]
    kl: float
    kl_interval: tuple[float, float]
    agreement: float
    agreement_interval: tuple[float, float]
    prefixes: int
    words: int
    unseen: "ProbabilisticFidelity | None" = None

    @property
    def unseen_share(self) -> float:
        """The share of the prefixes that learning never used."""
        return self.unseen.prefixes / self.prefixes if self.unseen else 0.0

    def __str__(self) -> str:
        low, high = self.tvd_interval
        unseen = self.unseen and f"; {self.unseen.tvd:.4f} on {self.unseen.prefixes:,} unseen"
        return (
            f"TVD {self.tvd:.4f} (95%: {low:.4f} to {high:.4f}; "
            f"{self.prefixes:,} prefixes{unseen or ''})"
        )


@dataclass(frozen=True)
class ProbabilisticEntry:
    """The best probabilistic automaton found at one size.

    Attributes:
        automaton: It is minimal.
        fidelity: Its closeness to the model on the test words.
        validation_tvd: Its mean TVD on the validation words, on which it was chosen; None if
            there were none.
        ngram: The fidelity of the best n-gram model with as many contexts as it has states.
        ngram_order: That model's n, which was chosen on the validation words.
    """

    automaton: ProbabilisticAutomaton
    fidelity: ProbabilisticFidelity
    validation_tvd: float | None
    ngram: ProbabilisticFidelity
    ngram_order: int


@dataclass(frozen=True, repr=False, kw_only=True)
class ProbabilisticResult(Account):
    """An extracted probabilistic automaton and the account of it. Its queries are prefixes.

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
    """

    _format: ClassVar[str] = f"{FORMAT}-probabilistic"

    automaton: ProbabilisticAutomaton
    fidelity: ProbabilisticFidelity
    ngram: ProbabilisticFidelity
    ngram_order: int
    unigram: ProbabilisticFidelity
    frontier: tuple[ProbabilisticEntry, ...]
    outside: float

    def smallest(self, within: float = 0.01) -> ProbabilisticEntry:
        """Return the smallest frontier entry whose validation TVD is `within` of the best one.

        The test words play no part, so the entry's `fidelity` stays unbiased.

        Raises:
            ExtractionError: `within` is not a number from 0 to 1.
        """
        require_margin(within)
        distances = [entry.validation_tvd or 0.0 for entry in self.frontier]
        most = min(distances) + float(within)
        return next(e for e, tvd in zip(self.frontier, distances, strict=True) if tvd <= most)

    def __repr__(self) -> str:
        size = self.automaton.num_states
        return f"<ProbabilisticResult: {size} states, {self.fidelity}, {self._ending()}>"
