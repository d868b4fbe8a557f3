"""How many of the tests' generated languages of rare words are learned exactly."""

import runpy
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from lstar_extract import extract

QUERIES = 1_000_000
# Other seeds than the tests use.
_SEEDS = range(4800, 4920)
_GENERATOR = Path(__file__).parents[1] / "packages/lstar-extract/tests/rare_languages.py"


def rows() -> Iterator[list[str]]:
    generator = runpy.run_path(str(_GENERATOR))
    families = generator["FAMILIES"]
    for index, family in enumerate(families):
        seeds = [seed for seed in _SEEDS if seed % len(families) == index]
        languages = list(map(generator["rare_language"], seeds))
        results = [
            extract(x.accepts_many, x.alphabet, max_queries=QUERIES, time_limit=None)
            for x in languages
        ]
        exact = sum(r.automaton == x for r, x in zip(results, languages, strict=True))
        states, queries = max(x.num_states for x in languages), median(r.queries for r in results)
        yield [family.__name__, str(len(seeds)), str(states), str(exact), f"{queries:,.0f}"]
