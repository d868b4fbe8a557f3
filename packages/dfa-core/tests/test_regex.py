import os
import random
import re
import subprocess
import sys
import warnings

import pytest

from automaton_cases import AWKWARD_SYMBOLS, all_words, language, random_dfa
from dfa_core import DFA, AutomatonError

ALPHABET = "ab1-\n"
WORDS = ["".join(word) for word in all_words(ALPHABET, 4)]
ATOMS = [*"aab1-.", "[ab]", "[^a]", "[a-c]", "[-a]", "[]a]", r"[\d\n]", r"[^\w]", "()"]
ATOMS += [r"\x61", r"\142", *("\\" + letter for letter in "n-dDwWsS")]
REPEATS = ["*", "+", "?", "*?", "+?", "??", "{2}", "{0}", "{1,2}", "{,2}", "{2,}", "{,}", "{0,1}?"]


def random_pattern(rng, depth):
    if depth == 0:
        return rng.choice(ATOMS) + rng.choice(["", "", rng.choice(REPEATS)])
    left, right = (random_pattern(rng, rng.randrange(depth)) for _ in range(2))
    group = f"{rng.choice(['(', '(?:'])}{left}){rng.choice(REPEATS)}"
    return rng.choice([left + right, left + right, f"{left}|{right}", f"({left}|)", group + right])


def assert_matches_re(dfa, pattern, words=WORDS):
    with warnings.catch_warnings(action="ignore"):
        matches = re.compile(pattern).fullmatch
    assert dfa.outputs(words) == [bool(matches(word)) for word in words], pattern


def test_random_patterns_agree_with_re_in_both_directions():
    rng = random.Random(0)
    for _ in range(250):
        pattern = rng.choice(["", "", "", "(?s)", "^"]) + random_pattern(rng, 3)
        dfa = DFA.from_regex(pattern, ALPHABET)
        assert_matches_re(dfa, pattern)
        assert DFA.from_regex(dfa.to_regex(), ALPHABET) == dfa, pattern


def test_random_punctuation_is_read_as_re_reads_it_or_refused():
    rng, alphabet = random.Random(0), "a12,-^$[]{}()|*+?.\\:#"
    words, read = ["".join(word) for word in all_words(alphabet, 2)], 0
    for _ in range(1500):
        pattern = "".join(rng.choices(alphabet, k=rng.randrange(7)))
        try:
            dfa = DFA.from_regex(pattern, alphabet)
        except AutomatonError:
            continue
        read += 1
        assert_matches_re(dfa, pattern, [*words, pattern])
    assert read > 400


@pytest.mark.parametrize(
    "pattern",
    [r"^a$|\Ab\Z", "(?i)A[B]", "(?P<x>a)b", "a(?#note)*", r"\u0061\N{DIGIT ONE}\012", "", "(a*)*"],
)
def test_rarer_syntax_agrees_with_re(pattern):
    assert_matches_re(DFA.from_regex(pattern, ALPHABET), pattern)


@pytest.mark.parametrize(
    ("pattern", "alphabet"),
    [
        ("b|a", "ab"),
        ("[c-e]x.", "cdex"),
        (r"\d", "0123456789"),
        (r"[^a]b\.", ".ab"),
        ("(?i)a", "Aa"),
    ],
)
def test_the_default_alphabet_is_what_the_pattern_names(pattern, alphabet):
    assert DFA.from_regex(pattern).alphabet == tuple(alphabet)


def test_a_wildcard_survives_minimisation():
    assert DFA.from_regex("z+.w?", "zw").minimize().accepts("zzz")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"(a)\1", "back-references"),
        ("(?P<x>a)(?P=x)", "back-references"),
        ("a(?=b)", "position 1.*look-around"),
        ("(?<!a)b", "look-around"),
        (r"a\b", "word boundaries"),
        ("a*+", "possessive"),
        ("(?>a)", "atomic"),
        ("(a)(?(1)a|b)", "conditional"),
        ("(?x)a", "flags"),
        ("a^b", "anchors"),
        ("(a", "malformed"),
        ("a)", "malformed"),
        ("[a", "malformed"),
        ("*", "malformed"),
        ("a{3,2}", "malformed"),
        (".*", "Pass the alphabet"),
        ("(" * 101 + ")" * 101, "100 nested groups"),
        ("((a{1000}){1000}){1000}", "Lower the counts"),
        ("(){999999999}", "Lower the counts"),
        ("(a|b)*a(a|b){40}", "limit of 300,000 states"),
        (None, "must be a str"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_done_is_refused_by_name(pattern, message):
    with pytest.raises(AutomatonError, match=message):
        DFA.from_regex(pattern)


def test_the_deepest_allowed_nesting_works():
    assert DFA.from_regex("(a|b" * 100 + ")?" * 100).accepts("b" * 99 + "a")


def test_a_literal_outside_the_alphabet_is_refused():
    with pytest.raises(AutomatonError, match="names 'c'"):
        DFA.from_regex("ac", "ab")


def test_symbols_may_be_whole_words():
    dfa = DFA.from_regex("(not)?(good|bad)|.(but)", ["good", "bad", "not", "but"])
    assert dfa.outputs([["good"], ["not", "bad"], ["bad", "but"], ["not"]]) == [True] * 3 + [False]
    assert DFA.from_words([["not", "good"]]).to_regex() == "(not)(good)"


@pytest.mark.parametrize("alphabet", ["ab", "-]^", ("a", "b", "ab", "aa"), AWKWARD_SYMBOLS])
def test_a_dfa_survives_the_trip_through_a_regex(alphabet):
    for seed in range(60 if len(alphabet) < 9 else 6):
        dfa = random_dfa(seed, alphabet, most=5)
        assert DFA.from_regex(dfa.to_regex(), alphabet) == dfa.minimize()
        if isinstance(alphabet, str):
            assert_matches_re(dfa, dfa.to_regex(), ["".join(w) for w in all_words(alphabet, 5)])


@pytest.mark.parametrize("word", [("a", "b"), ("ab",), ("a", "a"), ("aa", "a")])
def test_letters_in_a_row_are_not_mistaken_for_the_symbol_they_spell(word):
    dfa = DFA.from_words([word], ["a", "b", "ab", "aa"])
    for each in dfa, dfa.star():
        assert DFA.from_regex(each.to_regex(), dfa.alphabet) == each


@pytest.mark.parametrize(
    "pattern",
    ["a*", "(ab)+c?", "[01]*00", "[ab]*a[ab]{9}", "a{0,300}", "[a-z]{2,}", "()", r"[^\s\S]"],
)
def test_simple_languages_get_their_simple_regex(pattern):
    assert DFA.from_regex(pattern).to_regex() == pattern


def test_two_long_words_give_a_short_regex():
    words = ["abracadabra", "mississippi"]
    pattern = DFA.from_words(words).to_regex()
    assert sorted(pattern.split("|")) == words
    assert language(DFA.from_regex(DFA.from_words(["ab", "abcb"]).to_regex()), 5) == {
        tuple("ab"),
        tuple("abcb"),
    }


def test_the_regex_is_the_same_in_every_process():
    pattern = "(ab|[c-f]x|yz*)*q"
    code = f"from dfa_core import DFA; print(DFA.from_regex({pattern!r}).to_regex())"
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        assert printed.strip() == DFA.from_regex(pattern, "zyxqfedcba").to_regex()


def test_an_exponentially_long_regex_is_refused():
    with pytest.raises(AutomatonError, match="regex passes the limit"):
        random_dfa(0, "abc", most=300).to_regex()
