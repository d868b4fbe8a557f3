"""How many of the tests' generated languages of rare words are learned exactly in a short time."""

import runpy
from collections.abc import Iterator
from pathlib import Path

from lstar_extract import extract

SECONDS = 3.0
# Other seeds than the tests use.
_SEEDS = range(1000, 1100)
_GENERATOR = Path(__file__).parents[1] / "packages/lstar-extract/tests/rare_languages.py"


def rows() -> Iterator[list[str]]:
    generator = runpy.run_path(str(_GENERATOR))
    families = generator["FAMILIES"]
    for index, family in enumerate(families):
        seeds = [seed for seed in _SEEDS if seed % len(families) == index]
        languages = list(map(generator["rare_language"], seeds))
        results = [extract(x.accepts_many, x.alphabet, time_limit=SECONDS) for x in languages]
        exact = sum(r.automaton == x for r, x in zip(results, languages, strict=True))
        states, seconds = max(x.num_states for x in languages), max(r.seconds for r in results)
        yield [family.__name__, str(len(seeds)), str(states), str(exact), f"{seconds:.1f}"]
