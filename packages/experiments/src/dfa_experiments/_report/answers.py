"""Verdicts: yes or no where a 95% interval of the difference lies on one side, else unclear."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from dfa_experiments._api.views import Answer
from dfa_experiments._base.intervals import Figure, Interval, difference
from dfa_experiments._base.printing import counted
from dfa_experiments._report.naming import matching
from dfa_experiments._report.numbers import Format
from dfa_experiments._report.results import Results, Variant, pooled

Word = Literal["yes", "no", "unclear"]

_WORDS: tuple[Word, ...] = ("yes", "unclear", "no")
_MOST_LINES = 6
"""Of one list. A longer one shows its best and its worst cases."""
_OF_THE_DATA = ("task.*", "test", "test.*", "*_samples", "data_seed")
"""Cases that differ in these are never ranked together, unless a view ranks by them."""
_ON_VALIDATION = " (validation)"
_ONE_SEED = "With one seed, a verdict is about this one training, and another may differ."
_UNEQUAL = "The models were not tuned alike: only some had a choice of settings."


@dataclass(frozen=True)
class Verdict:
    """How one case's metric fares against a number, another metric or another case.

    Attributes:
        gap: The metric less what it is set `against`, as a mean over the seeds.
        interval: The gap's. Without one, the seeds decide, and `votes` of them said yes.
    """

    word: Word
    variant: Variant
    metric: str
    against: float | str
    gap: float
    interval: Interval | None
    votes: int
    seeds: int

    def evidence(self) -> str:
        summary = self.variant.summary(self.metric)
        if self.interval is None or summary is None:
            return f"yes for {self.votes} of {counted(self.seeds, 'seed')}"
        if isinstance(self.against, str):
            return f"difference {Format.of([summary]).gap(self.gap, self.interval)}"
        if _ON_VALIDATION in self.metric:
            summary = replace(summary, interval=tuple(np.add(self.interval, self.against)))
        return f"95% interval{Format.of([summary]).interval(summary)}"


@dataclass(frozen=True)
class TextAnswer:
    question: str
    verdict: str
    lines: list[tuple[str, str]] = field(default_factory=list)
    """A mark, such as "Yes" or a rank, and the case that it belongs to."""
    note: str = ""
    verdicts: Sequence[Verdict] = ()


@dataclass(frozen=True)
class Ranking:
    """Rivals on one metric, the best first. The verdict says whether the first beats all others."""

    metric: str
    variants: list[Variant]
    verdict: Verdict | None


def make_answers(results: Results) -> list[TextAnswer]:
    """A question is left out where runs have finished, and none of them has what it asks about."""
    views = (view for view in results.config.views if isinstance(view, Answer))
    return [answer for view in views if (answer := _answer(results, view))]


def rankings(
    results: Results,
    cases: Sequence[tuple[Variant, str]],
    over: Sequence[str],
    *,
    lowest: bool,
) -> list[Ranking]:
    """Each case is a variant with a metric, and its rivals differ in the settings `over` alone."""
    keys, ranked = results.naming_of([v for v, _ in cases]), matching(over, results.keys)
    apart = [key for key in (*keys, *matching(_OF_THE_DATA, results.keys)) if key not in ranked]
    rivals: dict[tuple[str, str], list[Variant]] = {}
    for variant, metric in cases:
        rivals.setdefault((variant.label(apart), metric), []).append(variant)
    found, sign = [], -1 if lowest else 1
    for (_, metric), variants in rivals.items():
        first, *rest = sorted(variants, key=lambda v: -sign * v.figure(metric).mean)
        names = [key for key in keys if key in ranked]
        duels = [_duel(first, other, metric, other.title(names), sign) for other in rest]
        verdict = next((duel for duel in duels if duel.word != "yes"), duels[0] if duels else None)
        found.append(Ranking(metric, [first, *rest], verdict))
    return found


def _duel(leader: Variant, rival: Variant, metric: str, name: str, sign: int) -> Verdict:
    """Two trainings share no luck, so a seed votes yes only if it beats all of the rival's."""
    one, other = leader.figure(metric), rival.figure(metric)
    interval = _interval(one, other, metric, same_runs=False)
    votes = sign * one.seeds > (sign * other.seeds).max()
    wins = all(votes if interval is None else (sign * end > 0 for end in interval))
    gap, seeds = one.mean - other.mean, len(one.seeds)
    word: Word = "yes" if wins else "unclear"
    return Verdict(word, leader, metric, name, gap, interval, int(votes.sum()), seeds)


def _interval(one: Figure, other: Figure, metric: str, *, same_runs: bool) -> Interval | None:
    """Rows that chose the weights flatter them: by four standard errors, for the best of 3,000."""
    found = difference(one, other, same_runs=same_runs)
    if found and one.errors and _ON_VALIDATION in metric:
        return found[0] - 4 * max(one.errors), found[1] + 4 * max(one.errors)
    return found


def counterparts(given: str, pattern: str, metric: str, variant: Variant) -> list[str]:
    """The recorded metrics that `given` names, for a `metric` that matched the `pattern`."""
    if pattern.endswith("*") and given.endswith("*"):
        given = given[:-1] + metric.removeprefix(pattern[:-1])
    return matching([given], variant.metrics)


def _bars(view: Answer, metric: str, variant: Variant) -> list[tuple[Sequence[float | str], bool]]:
    """The levels of each bar, none if the runs lack it, and whether a tie falls short."""
    return [
        (counterparts(at, view.metric, metric, variant) if isinstance(at, str) else [at], strict)
        for at, strict in ((view.reaches, False), (view.beats, True))
        if at is not None
    ]


def _judged(view: Answer, variant: Variant, metric: str) -> Verdict | None:
    """It is yes only if every level is cleared, and the hardest level speaks for the case."""
    sign, bars = -1 if view.lowest else 1, []
    for levels, strict in _bars(view, metric, variant):
        if not (known := [at for at in levels if not isinstance(at, str) or variant.summary(at)]):
            return None
        bars += [(level, strict) for level in known]
    variant = variant.having([metric, *(level for level, _ in bars if isinstance(level, str))])
    if not variant.finished:
        return None
    one = variant.figure(metric)

    def against(level: float | str, strict: bool) -> Verdict:
        def clears(gaps: Interval | np.ndarray) -> np.ndarray:
            leads = np.round(sign * np.asarray(gaps), 12)
            return np.asarray(leads > view.margin if strict else leads >= -view.margin)

        other = variant.figure(level) if isinstance(level, str) else Figure(np.array([level]))
        interval = _interval(one, other, metric, same_runs=True)
        votes = clears(one.seeds - other.seeds)
        sides = votes if interval is None else clears(interval)
        word: Word = "yes" if sides.all() else "unclear" if sides.any() else "no"
        gap = one.mean - other.mean
        return Verdict(word, variant, metric, level, gap, interval, int(votes.sum()), len(votes))

    return max((against(*bar) for bar in bars), key=lambda v: (_WORDS.index(v.word), -sign * v.gap))


def _answer(results: Results, view: Answer) -> TextAnswer | None:
    metrics, variants = matching([view.metric], results.metrics), results.variants
    if view.pool:
        variants = pooled(results, variants, view.pool, view.at_least)
    keys = results.naming_of(variants)
    unfinished = sum(variant.planned for variant in variants if not variant.finished)
    fit = [v for v in variants if view.pool or not v.finished or v.reaches(view.at_least)]
    asked = [
        (v, m)
        for v in fit
        for m in metrics
        if m in v.metrics and all(at for at, _ in _bars(view, m, v))
    ]
    if ranks := view.reaches is None and view.beats is None:
        cases = [(v.having([metric]), metric) for v, metric in asked if v.summary(metric)]
        found = rankings(results, cases, view.over, lowest=view.lowest)
        verdicts, unjudged = [r.verdict for r in found if r.verdict], len(asked) - len(cases)
    else:
        verdicts = [verdict for case in asked if (verdict := _judged(view, *case))]
        unjudged = len(asked) - len(verdicts)
    short, least = len(variants) - len(fit), (f"{m} under {v:g}" for m, v in view.at_least.items())
    gaps = [f"{counted(unjudged, 'case')} could not be judged."] * bool(unjudged)
    gaps += [f"{counted(unfinished, 'run')} did not finish."] * bool(unfinished)
    gaps += [f"{counted(short, 'case')} had {' or '.join(least)}."] * bool(short)
    if unjudged == len(asked):
        is_open = unjudged or short or (unfinished and (view.pool or not results.finished))
        text = " ".join(["There is no answer.", *gaps])
        return TextAnswer(view.title, text, [], view.note) if is_open else None
    if ranks:
        text, lines = _ranked(view, found, keys, matching(view.over, results.keys))
        rivals = [ranking.variants for ranking in found if ranking.verdict]
        gaps += [_UNEQUAL] * any(len({v.tried > 1 for v in own}) > 1 for own in rivals)
        judged = [variant for own in rivals for variant in own]
    else:
        text, lines = _yes_or_no(view, verdicts, keys, whole=not gaps)
        judged = [verdict.variant for verdict in verdicts]
    note = view.note
    if any(len(variant.finished) == 1 for variant in judged):
        gaps, note = [*gaps, "This rests on one seed."], f"{note} {_ONE_SEED}".strip()
    return TextAnswer(view.title, " ".join([text, *gaps]).strip(), lines, note, verdicts)


def _yes_or_no(
    view: Answer, verdicts: list[Verdict], keys: list[str], *, whole: bool
) -> tuple[str, list[tuple[str, str]]]:
    by_word = {word: own for word in _WORDS if (own := [v for v in verdicts if v.word == word])}
    (first, cases), *others = by_word.items()
    count, scope = len(verdicts), "" if whole else " that can be judged"
    if others:
        rest = " and ".join(f"{word} in {len(own):,}" for word, own in others)
        text = f"{first} in {len(cases):,} of the {count:,} cases{scope}, {rest}."
    elif count == 1:
        text = f"{first}." if whole else f"{first}, in the one case{scope}."
    else:
        text = f"{first}, in {'both' if count == 2 else f'all {count:,}'} cases{scope}."
    lines = []
    for word, own in by_word.items():
        if len(own) > _MOST_LINES:
            own.sort(key=lambda verdict: verdict.gap, reverse=not view.lowest)
        mark = word.capitalize() * (count > 1)
        lines += _shortened([(mark, _line(view, v.variant, v.metric, keys, v)) for v in own])
    return text.capitalize(), lines


def _ranked(
    view: Answer, found: list[Ranking], keys: list[str], over: list[str]
) -> tuple[str, list[tuple[str, str]]]:
    def lead(ranking: Ranking, verdict: Verdict) -> str:
        name = ranking.variants[0].title(key for key in keys if key in over)
        if verdict.word == "yes":
            return f"{name} wins, ahead of {verdict.against} ({verdict.evidence()})"
        return f"{name} does not clearly beat {verdict.against} ({verdict.evidence()})"

    if len(found) == 1 and (verdict := found[0].verdict):
        means = [variant.figure(verdict.metric).mean for variant in found[0].variants]
        lines = [
            (f"{1 + means.index(mean)}.", _line(view, variant, verdict.metric, keys))
            for mean, variant in zip(means, found[0].variants, strict=True)
        ]
        text = f"{'Unclear: ' * (verdict.word != 'yes')}{lead(found[0], verdict)}."
        return text, _shortened(lines)
    lines = []
    for ranking in found:
        first, metric = ranking.variants[0], ranking.metric
        if verdict := ranking.verdict:
            case = first.title(key for key in keys if key not in over)
            mark = "Winner" if verdict.word == "yes" else "Unclear"
            text = f"{lead(ranking, verdict)}, with {_line(view, first, metric, [])}"
            lines.append((mark, f"{case}: {text}" if case else text))
        else:
            lines.append(("", _line(view, first, metric, keys)))
    words = [ranking.verdict.word for ranking in found if ranking.verdict]
    text = f"There is a clear winner in {words.count('yes') or 'none'} of {len(words):,} rankings."
    return text * bool(words), _shortened(lines)


def _line(
    view: Answer, variant: Variant, metric: str, keys: list[str], verdict: Verdict | None = None
) -> str:
    """A metric that is itself yes or no would only repeat the answer."""
    compared, sign = [metric], -1 if view.lowest else 1
    for levels, _ in _bars(view, metric, variant):
        means = {
            at: sign * s.mean for at in levels if isinstance(at, str) and (s := variant.summary(at))
        }
        if verdict and means:
            decides = str(verdict.against)
            compared.append(decides if decides in means else max(means, key=means.__getitem__))
    quoted = {name: s for name in (*compared, *view.also) if (s := variant.summary(name))}
    shared = Format.of(quoted[name] for name in compared)
    if quoted[metric].yes_no and len(quoted) > 1:
        del quoted[metric]
    text = "; ".join(
        f"{name} = {(shared if name in compared else Format.of([summary])).mean(summary)}"
        for name, summary in quoted.items()
    )
    asides = [verdict.evidence()] if verdict else []
    if len(variant.finished) < variant.planned:
        asides.append(f"from {len(variant.finished)} of {variant.planned} seeds")
    text += f" ({'; '.join(asides)})." if asides else "."
    return f"{name}: {text}" if (name := variant.title(keys)) else text


def _shortened(lines: list[tuple[str, str]]) -> list[tuple[str, str]]:
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[:3], ("…", f"{len(lines) - 5:,} more cases are left out here."), *lines[-2:]]
