import re
from itertools import product

import pytest

from icl_data import MEMORY_LANGUAGES, DataError, memory_language


def balanced(word):
    while word != (word := re.sub(r"\(\)|\[\]", "", word)):
        pass
    return not word


SOLVERS = {
    "majority": lambda w: w.count("a") > w.count("b"),
    "dyck-1": balanced,
    "dyck-2": balanced,
    "anbn": lambda w: w == "a" * w.count("a") + "b" * w.count("a"),
    "anb2n": lambda w: w == "a" * w.count("a") + "bb" * w.count("a"),
    "anbncn": lambda w: w == "".join(s * w.count("a") for s in "abc"),
    "reversal": lambda w: w.count("#") == 1 and w == w[::-1],
}


@pytest.mark.parametrize("name", MEMORY_LANGUAGES)
def test_labels_are_those_of_an_independent_solver_and_balanced(name):
    language, solver = memory_language(name), SOLVERS[name]
    short = ["".join(w) for n in range(7) for w in product(language.automaton.alphabet, repeat=n)]
    assert language.automaton.outputs(short) == list(map(solver, short))
    data, words = (
        language.sample(400, range(1, 61), seed=3),
        language.words(400, range(1, 61), seed=3),
    )
    assert list(map(solver, words)) == [True, False] * 200
    assert [data.example(row) for row in range(400)] == [
        (list(word), ["yes" if solver(word) else "no"]) for word in words
    ]
    assert 55 <= max(map(len, words[::2])) <= 60
    assert words != language.words(400, range(1, 61), seed=4)


def test_bad_settings_are_refused():
    with pytest.raises(DataError, match="There are: majority"):
        memory_language("dyck-3")
    with pytest.raises(DataError, match="at least one length"):
        memory_language("anbn").words(10, [])
