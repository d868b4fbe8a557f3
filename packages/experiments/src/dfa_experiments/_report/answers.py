"""The answers at the top of a report, worked out from the stored results."""

import math
from dataclasses import dataclass, field, replace

from dfa_experiments._api.views import Answer
from dfa_experiments._base.printing import counted
from dfa_experiments._report.naming import matching
from dfa_experiments._report.numbers import Format
from dfa_experiments._report.results import Results, Variant, pooled


@dataclass(frozen=True)
class Case:
    variant: Variant
    name: str
    metric: str
    figures: str
    lead: float
    """How far it is on the good side of its hardest bar, or of zero."""
    met: bool

    @property
    def text(self) -> str:
        return f"{self.name}: {self.figures}." if self.name else f"{self.figures}."


@dataclass(frozen=True)
class Bar:
    level: float | list[str]
    """A number, or the metrics of which the best counts."""
    strict: bool


def bars_of(view: Answer, metric: str, variant: Variant) -> list[Bar] | None:
    """None if the variant's runs do not record the metric, or a bar."""
    recorded = dict.fromkeys(name for run in variant.finished for name in run.result.metrics)
    bars = []
    for given, strict in ((view.reaches, False), (view.beats, True)):
        if isinstance(given, str):
            if view.metric.endswith("*") and given.endswith("*"):
                given = given[:-1] + metric.removeprefix(view.metric[:-1])
            bars.append(Bar(matching([given], recorded), strict))
        elif given is not None:
            bars.append(Bar(given, strict))
    return bars if metric in recorded and all(bar.level != [] for bar in bars) else None


def judged(view: Answer, variant: Variant, metric: str, bars: list[Bar], name: str) -> Case | None:
    """By the seeds that have a value for the metric and for each bar. None if there are none."""
    sign = -1 if view.lowest else 1

    def score(own: Variant, metric: str) -> float:
        return sign * summary.mean if (summary := own.summary(metric)) else math.nan

    def best(own: Variant, metrics: list[str]) -> str:
        return max(filter(own.summary, metrics), key=lambda m: score(own, m), default=metrics[0])

    def lead(own: Variant, bar: Bar) -> float:
        level = bar.level
        return score(own, metric) - (
            score(own, best(own, level)) if isinstance(level, list) else sign * level
        )

    def meets(own: Variant) -> bool:
        leads = ((round(lead(own, bar), 12), bar.strict) for bar in bars)
        return all(by > view.margin if strict else by >= -view.margin for by, strict in leads)

    seeds = [replace(variant, finished=[run]) for run in variant.finished]
    seeds = [
        s for s in seeds if s.summary(metric) and not any(math.isnan(lead(s, b)) for b in bars)
    ]
    if not seeds:
        return None
    variant = replace(variant, finished=[seed.finished[0] for seed in seeds])
    compared = [metric, *(best(variant, b.level) for b in bars if isinstance(b.level, list))]
    figures = _figures(variant, compared, view.also)
    asides = [f"from {len(seeds)} of {variant.planned} seeds"] * (len(seeds) < variant.planned)
    if 0 < (good := sum(map(meets, seeds))) < len(seeds):
        asides.append(f"yes for {good} of {len(seeds)} seeds taken alone")
    figures += f" ({'; '.join(asides)})" if asides else ""
    ahead = min((lead(variant, bar) for bar in bars), default=score(variant, metric))
    return Case(variant, name, metric, figures, ahead, meets(variant))


def _figures(variant: Variant, compared: list[str], also: tuple[str, ...]) -> str:
    """A metric that is itself yes or no would only repeat the answer."""
    quoted = {name: s for name in (*compared, *also) if (s := variant.summary(name))}
    shared = Format.of(quoted[name] for name in compared)
    if quoted[compared[0]].yes_no and len(quoted) > 1:
        del quoted[compared[0]]
    return "; ".join(
        f"{name} = {(shared if name in compared else Format.of([summary])).mean(summary)}"
        for name, summary in quoted.items()
    )


_MOST_LINES = 6
"""Of one list. A longer one shows its best and its worst cases."""


@dataclass(frozen=True)
class TextAnswer:
    question: str
    verdict: str
    lines: list[tuple[str, str]] = field(default_factory=list)
    """A mark, such as "Yes" or a rank, and the case that it belongs to."""
    note: str = ""


def make_answers(results: Results) -> list[TextAnswer]:
    """A question is left out where runs have finished, and none of them has what it asks about."""
    views = (view for view in results.config.views if isinstance(view, Answer))
    return [answer for view in views if (answer := _answer(results, view))]


def _answer(results: Results, view: Answer) -> TextAnswer | None:
    metrics, variants = matching([view.metric], results.metrics), results.variants
    if view.pool:
        variants = pooled(variants, matching(view.pool, results.keys), view.at_least)
    keys = results.naming_of(variants)
    unfinished = sum(variant.planned for variant in variants if not variant.finished)
    cases, unmeasured, short = [], 0, 0
    for variant in variants:
        if variant.finished and not view.pool and not _qualifies(variant, view):
            short += 1
            continue
        for metric in metrics:
            if (bars := bars_of(view, metric, variant)) is not None:
                case = judged(view, variant, metric, bars, variant.title(keys))
                cases += [case] if case else []
                unmeasured += case is None
    gaps = [f"{counted(unmeasured, 'case')} could not be judged."] * bool(unmeasured)
    gaps += [f"{counted(unfinished, 'run')} did not finish."] * bool(unfinished)
    whole, least = not gaps and not short, (f"{m} under {v:g}" for m, v in view.at_least.items())
    gaps += [f"{counted(short, 'case')} had {' or '.join(least)}."] * bool(short)
    if not cases:
        verdict = " ".join(["There is no answer.", *gaps])
        asked = unmeasured or short or (unfinished and (view.pool or not results.finished))
        return TextAnswer(view.title, verdict, [], view.note) if asked else None
    if view.reaches is None and view.beats is None:
        over = matching(view.over, results.keys)
        verdict, lines = _ranking(cases, [key for key in keys if key not in over], view.lowest)
    else:
        verdict, lines = _yes_or_no(cases, whole=whole)
    return TextAnswer(view.title, " ".join([verdict, *gaps]).strip(), lines, view.note)


def _qualifies(variant: Variant, view: Answer) -> bool:
    return all((s := variant.summary(m)) and s.mean >= v for m, v in view.at_least.items())


def _yes_or_no(cases: list[Case], *, whole: bool) -> tuple[str, list[tuple[str, str]]]:
    yes, no = ([case for case in cases if case.met == met] for met in (True, False))
    word, scope = "Yes" if yes else "No", "" if whole else " that can be judged"
    if yes and no:
        verdict = f"Yes in {len(yes):,} of the {len(cases):,} cases{scope}."
    elif len(cases) == 1:
        verdict = f"{word}." if whole else f"{word}, in the one case{scope}."
    else:
        verdict = f"{word}, in {'both' if len(cases) == 2 else f'all {len(cases):,}'} cases{scope}."
    if len(cases) == 1:
        return verdict, [("", cases[0].text)]
    lines = []
    for mark, own in (("Yes", yes), ("No", no)):
        own = sorted(own, key=lambda case: -case.lead) if len(own) > _MOST_LINES else own
        lines += _shortened([(mark, case.text) for case in own])
    return verdict, lines


def _ranking(
    cases: list[Case], apart: list[str], lowest: bool
) -> tuple[str, list[tuple[str, str]]]:
    """A case is ranked among those with the same metric and the same settings `apart`."""
    rivals: dict[tuple[str, str], list[Case]] = {}
    for case in sorted(cases, key=lambda case: -case.lead):
        rivals.setdefault((case.variant.label(apart), case.metric), []).append(case)
    groups = list(rivals.values())
    end = "lowest" if lowest else "highest"
    if len(cases) == len(groups):
        return "", _shortened([("", case.text) for case in cases])
    if len(groups) > 1:
        tests = ["test"] * (len({case.metric for case in cases}) > 1)
        lines = [
            ("Tied" if rest and rest[0].lead == best.lead else "", best.text)
            for best, *rest in groups
        ]
        return f"These are the {end}, one for each {' and '.join(apart + tests)}.", _shortened(
            lines
        )
    (group,) = groups
    ranks = [1 + sum(other.lead > case.lead for other in group) for case in group]
    verdict = f"The {end} of the {len(group):,} cases is {group[0].name}."
    if (tied := ranks.count(1)) > 1:
        verdict = f"{tied:,} of the {len(group):,} cases tie for the {end}."
    return verdict, _shortened([(f"{r}.", c.text) for r, c in zip(ranks, group, strict=True)])


def _shortened(lines: list[tuple[str, str]]) -> list[tuple[str, str]]:
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[:3], ("…", f"{len(lines) - 5:,} more cases are left out here."), *lines[-2:]]
