"""RegBench (Akyürek et al.): predict the next letter of strings from a hidden automaton."""

from functools import partial
from typing import Any

import icl_data
from dfa_experiments._api.task import Task
from dfa_experiments._tasks.family import Drawing, Family
from icl_data import RegBenchSet

_MOST_TOKENS = 950
_DISTRIBUTION = 5  # what a token's 18 probabilities take, in tokens


class RegBenchOptions(Family):
    """The published rules leave nothing to set."""

    pattern = listed = "regbench"

    def tokens(self, name: str, drawing: Drawing) -> int:
        sizes = drawing.sizes
        return _MOST_TOKENS * (sum(sizes) + _DISTRIBUTION * sum(sizes[1:]))

    def task(self, name: str, drawing: Drawing) -> Task:
        """Training sees only letters. Validation and test hold the true distributions."""
        splits = icl_data.make_regbench(sizes=drawing.sizes, seed=drawing.seed)
        return Task(
            vocab_size=len(RegBenchSet.token_names),
            num_classes=len(RegBenchSet.class_names),
            train=splits.train,
            validation=splits.validation.with_distributions(),
            tests={"": splits.test.with_distributions()},
            baselines={f"{n}-gram": partial(_ngram, order=n, smooth=True) for n in (2, 3)}
            | {f"unsmoothed {n}-gram": partial(_ngram, order=n, smooth=False) for n in (3, 4)},
            data=splits,
        )


def _ngram(data: RegBenchSet, order: int, *, smooth: bool) -> Any:
    classes = len(data.class_names)
    return icl_data.ngram_probabilities(
        data, order, num_classes=classes, separator=data.separator, smooth=smooth
    )
