"""What a reader needs before the tables: the question, what was run, and what the terms mean."""

import re
from collections.abc import Iterable, Mapping

from dfa_experiments._api.views import Introduction
from dfa_experiments._planning.resolve import show
from dfa_experiments._report.naming import SUBJECTS, following
from dfa_experiments._report.results import Results, StoredRun, Variant, unused_by

_MOST_VALUES = 20


class Glossary:
    """Gives each definition once, for the first text of the page that has its term."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._unexplained = dict(terms)

    def __call__(self, *texts: object) -> list[tuple[str, str]]:
        """Returns terms with their definitions, and then the terms that those use."""
        whole, found = "\n".join(_flattened(texts)), []
        for term, definition in list(self._unexplained.items()):
            pattern = r"(\d+)".join(map(re.escape, term.split("#")))
            if term[:1].islower():  # It may begin a sentence or a heading.
                pattern = f"(?i:{pattern[0]}){pattern[1:]}"
            if match := re.search(rf"(?<![\w-]){pattern}s?(?![\w-])", whole):
                del self._unexplained[term]
                for number in match.groups():
                    term, definition = (t.replace("#", number, 1) for t in (term, definition))
                found.append((match.start(), term, definition))
        defined = [(term, definition) for _, term, definition in sorted(found)]
        return defined and defined + self([definition for _, definition in defined])


def _flattened(texts: Iterable[object]) -> Iterable[str]:
    for text in texts:
        yield from _flattened(text) if isinstance(text, list | tuple) else [str(text)]


def introduction_of(results: Results) -> Introduction:
    """A study without one, or the folder of an earlier release, has its summary."""
    own = (view for view in results.config.views if isinstance(view, Introduction))
    return next(own, Introduction(title=results.config.summary))


def what_was_run(results: Results) -> list[tuple[str, str]]:
    """The values of the settings that name the runs, and the seeds."""
    found = []
    for key in dict.fromkeys([*SUBJECTS, *results.naming]):
        values = list(
            dict.fromkeys(_with_own_name(v, key) for v in results.variants if key in v.settings)
        )
        more = [f"and {len(values) - _MOST_VALUES} more"] * (len(values) > _MOST_VALUES)
        unset = ["not set"] * any(key not in variant.settings for variant in results.variants)
        if values and key not in results.tuned:
            found.append((key, ", ".join(values[:_MOST_VALUES] + more + unset)))
    counts = sorted({variant.planned for variant in results.variants})
    seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])
    each = " for each case, which is one combination of these settings" * bool(results.naming)
    found += [("chosen on validation", ", ".join(results.tuned))] * bool(results.tuned)
    return [*found, ("seeds", seeds + each)]


def _with_own_name(variant: Variant, key: str) -> str:
    """A display name, and the value by which commands and results.csv know it."""
    shown, own = variant.shown(key), show(variant.settings[key]).partition("@")[0]
    return shown if own.lower() in shown.lower() else f"{shown} ({own})"


def further_settings(results: Results) -> list[tuple[str, str]]:
    """The settings that differ between runs but have no column, under those that decide them."""
    found: dict[str, str] = {}
    rows = [variant.settings for variant in results.variants]
    for deciding, keys in following(rows, results.naming).items():
        labels = {v.label(deciding) or "the other runs": v.label(keys) for v in results.variants}
        for name, text in labels.items():
            if text:
                found[name] = f"{found.get(name, '')} {text}".strip()
    return list(found.items())


def fixed_settings(results: Results) -> dict[str, str]:
    """The settings that all runs share, less those that reach none of their tasks."""
    unused = set.intersection(*({*unused_by(v.settings)} for v in results.variants))
    shared = results.variants[0].settings.items()
    return {k: show(v) for k, v in shared if k not in results.keys and k not in unused}


def prompted_run(results: Results) -> StoredRun | None:
    """The first in the study's order, so that the example is not picked for its outcome."""
    return next((run for run in results.chosen_runs if run.result.prompts), None)
