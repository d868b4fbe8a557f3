import re
from itertools import accumulate, groupby, product

import pytest

import dfa_core
from dfa_core import DFA, MooreMachine
from icl_data import PAPER_LANGUAGES, DataError, language


def no_odd_zeros_after_odd_ones(word):
    odd_runs = "".join(bit for bit, run in groupby(word) if len(list(run)) % 2)
    return "10" not in odd_runs


def balanced_within(limit):
    def member(word):
        depths = [0, *accumulate(1 if bit == "0" else -1 for bit in word)]
        return depths[-1] == 0 and min(depths) == 0 and max(depths) <= limit

    return member


def divisible_by(n):
    return lambda word: int("0" + word, 2) % n == 0


# Alphabet, states of the minimal complete DFA, and a definition that uses no automaton.
DEFINITIONS = {
    "(aa)*": ("a", 2, lambda w: len(w) % 2 == 0),
    "(abab)*": ("ab", 5, lambda w: w == "abab" * (len(w) // 4)),
    "parity": ("01", 2, lambda w: w.count("1") % 2 == 0),
    "tomita-1": ("01", 2, lambda w: "0" not in w),
    "tomita-2": ("01", 3, lambda w: w == "10" * (len(w) // 2)),
    "tomita-3": ("01", 5, no_odd_zeros_after_odd_ones),
    "tomita-4": ("01", 4, lambda w: "000" not in w),
    "tomita-5": ("01", 4, lambda w: w.count("0") % 2 == w.count("1") % 2 == 0),
    "tomita-6": ("01", 3, lambda w: (w.count("0") - w.count("1")) % 3 == 0),
    "tomita-7": ("01", 5, lambda w: w.count("10") <= 1),
    **{
        f"mod-{n}": ("01", states, divisible_by(n))
        for n, states in {1: 1, 2: 2, 3: 3, 4: 3, 5: 5, 7: 7, 12: 5}.items()
    },
    **{f"d{n}": ("01", n + 2, balanced_within(n)) for n in range(5)},
}


def words_up_to(length, alphabet):
    return ["".join(word) for n in range(length + 1) for word in product(alphabet, repeat=n)]


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_named_language_is_its_definition(name):
    alphabet, states, member = DEFINITIONS[name]
    dfa, words = language(name), words_up_to(12, alphabet)
    assert (dfa.alphabet, dfa.num_states) == (tuple(alphabet), states)
    assert dfa.accepts_many(words).tolist() == [member(word) for word in words]


def test_the_paper_has_sixteen_languages_and_each_is_checked():
    assert len(set(PAPER_LANGUAGES) & set(DEFINITIONS)) == len(PAPER_LANGUAGES) == 16


def test_tomita_3_is_the_complement_of_the_regex_in_the_paper():
    outside = re.compile("((0|1)*0)*1(11)*(0(0|1)*1)*0(00)*(1(0|1)*)*")
    words = words_up_to(10, "01")
    assert language("tomita-3").accepts_many(words).tolist() == [
        not outside.fullmatch(word) for word in words
    ]


@pytest.mark.parametrize(
    ("typed", "name"),
    [("Tomita 4", "tomita-4"), ("tomita4", "tomita-4"), ("MOD_7", "mod-7"), ("D-3", "d3")],
)
def test_case_and_hyphen_are_free(typed, name):
    assert language(typed) == language(name)


def test_a_regex_an_automaton_and_a_file_give_the_same_minimal_dfa(tmp_path):
    redundant = DFA("01", [[2, 1], [1, 0], [0, 1]], [0, 2])
    path = tmp_path / "even (1).json"
    dfa_core.save(redundant, path)
    for source in ("0*(10*10*)*", redundant, path, str(path)):
        assert language(source) == language("parity")


def test_the_alphabet_can_be_widened():
    assert language("(aa)*", alphabet="ab").accepts_many(["aa", "ab"]).tolist() == [True, False]
    assert language("parity", alphabet="012").accepts_many(["0", "2"]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("tomitta-4", "Did you mean 'tomita-4'"),
        ("tomita-8", "tomita-1 to tomita-7"),
        ("mod", "mod-N"),
        ("mod-0", "from 1 to"),
        ("d" + "9" * 5000, "100,000"),
        ("missing.json", "nor a file"),
        ("0110", r"write it as '\(0110\)'"),
        ("(01", r"\("),
        (4, "not 4"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_language_is_refused(source, message):
    with pytest.raises(DataError, match=message):
        language(source)


def test_a_moore_machine_is_no_language(tmp_path):
    dfa_core.save(MooreMachine("a", [[1], [0]], ["x", "y"]), tmp_path / "moore.json")
    with pytest.raises(DataError, match="needs a DFA"):
        language(tmp_path / "moore.json")
