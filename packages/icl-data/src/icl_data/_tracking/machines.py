"""The automata to track: groups, modular arithmetic, and anything that `language` reads."""

import itertools
import os
import re
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import dfa_core
from dfa_core import DFA, MooreMachine
from icl_data._errors import DataError, as_data_error
from icl_data._words.languages import is_file, language

MachineLike: TypeAlias = MooreMachine | DFA | str | os.PathLike[str]


def _cyclic(n: int) -> MooreMachine:
    names = [str(element) for element in range(n)]
    return MooreMachine(names, [[(a + b) % n for b in range(n)] for a in range(n)], names)


def _permutations(n: int, *, even: bool) -> MooreMachine:
    """An element is named by its images of 1 to n. A word's first element is applied first."""
    elements = [
        images
        for images in itertools.permutations(range(n))
        if not even or sum(a > b for a, b in itertools.combinations(images, 2)) % 2 == 0
    ]
    number = {images: index for index, images in enumerate(elements)}
    table = [[number[tuple(then[i] for i in first)] for then in elements] for first in elements]
    names = ["".join(str(image + 1) for image in images) for images in elements]
    return MooreMachine(names, table, names)


def _arithmetic(n: int) -> MooreMachine:
    """A state holds the finished terms' sum, the open product, and whether a number is due."""

    def state(total: int, product: int, *, due: bool) -> int:
        return (total % n * n + product % n) * 2 + due

    dead = 2 * n * n
    table: list[list[int]] = []
    labels: list[str | None] = []
    for total, product in itertools.product(range(n), repeat=2):
        operators = (total + product, 1), (total + product, -1), (total, product)
        table.append([dead] * n + [state(*after, due=True) for after in operators])
        table.append([state(total, product * k, due=False) for k in range(n)] + [dead] * 3)
        labels += [str((total + product) % n), None]
    alphabet = [*map(str, range(n)), "+", "-", "*"]
    start = state(0, 1, due=True)
    return MooreMachine(alphabet, [*table, [dead] * (n + 3)], [*labels, None], start)


# The builder of each family, and its least and greatest n.
_FAMILIES: dict[str, tuple[Callable[[int], MooreMachine], int, int]] = {
    "z": (_cyclic, 2, 1000),
    "s": (partial(_permutations, even=False), 2, 6),
    "a": (partial(_permutations, even=True), 3, 6),
    "arithmetic": (_arithmetic, 2, 100),
}


def tracking_machine(source: MachineLike) -> MooreMachine:
    """The minimal Moore machine whose outputs a model is to track.

    Args:
        source: The word problem of a group, as "Z7", "S3" or "A5", in which symbols and outputs
            are the elements. Or "arithmetic-5": the value of an expression in +, - and * modulo 5,
            with the usual precedence. Or a Moore machine, a file of one, or anything that
            `language` takes, such as "parity" or a regex, whose outputs are True and False.

    Raises:
        DataError: The name is unknown, or the regex or the file is invalid.
    """
    parts = isinstance(source, str) and re.fullmatch(r"([a-z]+)[-_ ]?([0-9]+)", source.lower())
    if parts and parts[1] in _FAMILIES:
        build, least, most = _FAMILIES[parts[1]]
        if not least <= float(parts[2]) <= most:
            raise DataError(f"The number in {source!r} must be from {least} to {most:,}.")
        return build(int(parts[2])).minimize()
    found: object = source
    if isinstance(source, os.PathLike) or (isinstance(source, str) and is_file(source)):
        with as_data_error():
            found = dfa_core.load(source)
    if isinstance(found, MooreMachine):
        return found.minimize()
    try:
        dfa = language(found if isinstance(found, DFA) else source)  # type: ignore[arg-type]
    except DataError as error:
        raise DataError(f"{error} To track are also ZN, SN, AN and arithmetic-N.") from error
    accepting = set(dfa.accepting)
    labels = [state in accepting for state in range(dfa.num_states)]
    return MooreMachine(dfa.alphabet, dfa.transitions, labels, dfa.start)
