"""What `verify` returns, and what there is to say about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from typing import ClassVar, Literal, TypeAlias

from dfa_core import label_text

from .._base.protocols import Label, Word
from .._course.page import Rates, Summary, page_of, summary_of
from .._course.result import FORMAT, Account
from .._course.wording import counted, spell
from .._regular.result import Disagreement

Relation: TypeAlias = Literal["equal", "subset", "superset"]

_CLAIMS = {
    "equal": "the model gives every word the specification's label",
    "subset": "every word that the model accepts is in the specification",
    "superset": "the model accepts every word of the specification",
}
_CUT_SHORT = {"interrupted": "The search was interrupted.", "failed": "The model failed."}
_SYMBOLS_SHOWN = 200


@dataclass(frozen=True)
class Family:
    """Counterexamples that differ only in how often some parts are repeated.

    Attributes:
        parts: The pieces of a word. The second, the fourth and so on are each repeated n times.
        first: The least n.
        last: The greatest. The model was asked every n between them, and is wrong on all.
        open: Whether the family may go on, because no greater n was tried.
    """

    parts: tuple[Word, ...]
    first: int
    last: int
    open: bool

    def word(self, n: int) -> Word:
        """Return the member with n repeats."""
        return tuple(s for at, part in enumerate(self.parts) for s in part * (n if at % 2 else 1))

    def __str__(self) -> str:
        symbols, pieces = [symbol for part in self.parts for symbol in part], []
        # Where words have brackets of their own, others must hold the repeated parts.
        used = set("".join(symbols))
        left, right = next(
            (list(pair) for pair in ("()", "[]", "{}") if not used & {*pair}), ["«", "»"]
        )
        for place, part in enumerate(self.parts):
            text = spell(part, symbols) if part else ""
            if place % 2:
                text = f"{text}ⁿ" if len(text) == 1 and left == "(" else f"{left}{text}{right}ⁿ"
            pieces += [text] * bool(text)
        tried = " that was tried" * self.open
        return f"every {' '.join(pieces)}{tried}, for n from {self.first} to {self.last}"


@dataclass(frozen=True, repr=False, kw_only=True)
class Verdict(Account):
    """The outcome of a search for a model's errors. Finding none is evidence, and no proof.

    Attributes:
        alphabet: The symbols.
        relation: "equal", "subset" or "superset".
        counterexamples: Up to 20, shortest first. Each was asked of the live model once more.
        families: Up to three endless or long series of counterexamples.
        exhaustive_length: Every word of up to this length was checked; -1 if none was. A
            counterexample is a shortest one if it is at most one symbol longer.
        bound: Without a counterexample, the most that the rate of errors can be on words drawn as
            `test_source` says, with 95% confidence. It says nothing of other words. It is None if
            there is a counterexample, and 1 if nothing was sampled.
        sampled: For each of the specification's labels, how many of those words had it.
        max_length: The most symbols of any word that was tried.
        searches: For each search, the words that it asked and the errors among them.
    """

    _format: ClassVar[str] = f"{FORMAT}-verdict"

    alphabet: Word
    relation: Relation
    counterexamples: tuple[Disagreement, ...]
    families: tuple[Family, ...]
    exhaustive_length: int
    bound: float | None
    sampled: Mapping[Label, int]
    max_length: int
    searches: Mapping[str, tuple[int, int]]

    def __repr__(self) -> str:
        return f"<Verdict: {' '.join(_headline(self))} {self._ending().capitalize()}.>"

    def __str__(self) -> str:
        return "\n".join([*_headline(self), *_family_lines(self), *self.notes])


def _headline(verdict: Verdict) -> list[str]:
    complete, lines = verdict.exhaustive_length, []
    lines += [_CUT_SHORT[verdict.stop_reason]] if verdict.stop_reason in _CUT_SHORT else []
    exhaustive = f"Every word of up to {counted(complete, 'symbol')} was checked." * (complete >= 0)
    if verdict.counterexamples:
        first = verdict.counterexamples[0]
        word = spell(first.word[:_SYMBOLS_SHOWN], verdict.alphabet)
        lines.append(
            f"The shortest error found has {counted(len(first.word), 'symbol')}: "
            f"{word}{' ...' * (len(first.word) > _SYMBOLS_SHOWN)} (model: {_label(first.model)}, "
            f"specification: {_label(first.expected)})."
        )
        if complete >= len(first.word) - 1:
            return [*lines, "No shorter word is an error."]
        return [*lines, f"A shorter one may exist. {exhaustive}".rstrip()]
    lines.append(f"No counterexample was found. {exhaustive}".rstrip())
    if total := sum(verdict.sampled.values()):
        # Rounded up, as it is a bound.
        bound = Context(prec=2, rounding=ROUND_CEILING).create_decimal(100 * (verdict.bound or 0))
        lines.append(
            f"On {verdict.test_source}, the rate of errors is at most {bound:f}% with 95% "
            f"confidence, from {counted(total, 'draw')}. That says nothing of other words."
        )
        label, most = max(verdict.sampled.items(), key=lambda item: item[1])
        if most >= 0.9 * total:
            lines[-1] += f" {most:,} of the draws have the label {_label(label)}."
    return lines


def _family_lines(verdict: Verdict) -> list[str]:
    return [f"The model is wrong on {family}." for family in verdict.families]


def _label(label: Label) -> str:
    return ("accept" if label else "reject") if isinstance(label, bool) else label_text(label)


def _searches(verdict: Verdict) -> list[tuple[str, ...]]:
    rows = [(name, f"{asked:,}", f"{wrong:,}") for name, (asked, wrong) in verdict.searches.items()]
    return [("Search", "Words asked", "Errors"), *rows]


@summary_of.register
def _summary(verdict: Verdict, rates: Rates) -> Summary:
    cost = f"It took {verdict.queries:,} queries and {verdict.seconds:.1f} s."
    lines = [*_family_lines(verdict), *verdict.notes, cost]
    return Summary(_headline(verdict), [_searches(verdict)], lines, [])


@page_of.register
def _page(verdict: Verdict, rates: Rates) -> dict[str, object]:
    return {
        "template": "_audit/verdict.html",
        "title": "A model against its specification",
        "alphabet": verdict.alphabet,
        "claim": _CLAIMS[verdict.relation],
        "headline": _headline(verdict),
        "searches": _searches(verdict),
        "label": _label,
    }
