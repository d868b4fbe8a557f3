from itertools import product

import pytest

from learning_models import matching
from lstar_extract import Direct, ExtractionError, GivenWords, Pumped, Skewed, extract
from rare_languages import rare_language

ALPHABET = "abcd"


def exact(seed):
    language = rare_language(seed)
    result = extract(language.accepts_many, language.alphabet, max_queries=200_000, time_limit=None)
    return result.automaton == language


@pytest.mark.parametrize("seed", range(8))
def test_the_default_chain_learns_a_language_of_rare_words_exactly(seed):
    assert exact(seed)


@pytest.mark.parametrize("seed", [2415, 2444])
def test_it_finds_how_two_rules_combine(seed):
    assert exact(seed)


@pytest.mark.slow
def test_it_does_so_for_nearly_all():
    assert sum(map(exact, range(96, 144))) >= 46


@pytest.mark.parametrize(
    ("check", "pattern", "member"),
    [(Pumped(), ".*(ab){6}.*", "ab" * 6), (Skewed(), ".*[cd]{25}.*", "cdd" * 9)],
)
def test_a_check_finds_what_the_given_words_miss(check, pattern, member):
    def learn(*checks):
        return extract(matching(pattern), ALPHABET, method=Direct(checks=checks)).automaton

    assert not learn(GivenWords()).accepts(member)
    assert learn(GivenWords(), check).accepts(member)


def test_long_words_are_left_out_for_a_model_that_raises_on_them():
    def model(words):
        assert max(map(len, words)) <= 30
        return matching(".*ab")(words)

    result = extract(model, ALPHABET, method=Direct(checks=[Pumped(), Skewed()]))
    assert result.automaton.num_states == 3
    assert any("failed on long pumped and skewed words" in note for note in result.notes)


def test_one_passing_error_is_not_taken_for_a_length_limit():
    faults = [ConnectionError()]

    def model(words):
        if faults and words == [("a",) * 40]:
            raise faults.pop()
        return matching(".*(ab){12}.*")(words)

    assert extract(model, ALPHABET, method=Direct(checks=[Pumped()])).automaton.accepts("ab" * 12)
    assert not faults


class Palindromes:
    def words(self, hypothesis, rng):
        for half in product(hypothesis.alphabet, repeat=4):
            yield half + half[::-1]


def test_a_users_own_check_supplies_counterexamples():
    result = extract(matching("abcddcba"), ALPHABET, method=Direct(checks=[Palindromes()]))
    assert result.automaton.accepts("abcddcba")
    assert any("checks on the model: Palindromes" in note for note in result.notes)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (lambda *_: ["ax"], r"Own.words\(\)\[0\], 'ax', has the symbol 'x'"),
        (lambda *_: "ab", "must return a list of words"),
        (lambda *_: 1 / 0, r"Own.words\(\) raised ZeroDivisionError"),
    ],
)
def test_a_faulty_check_is_named(words, message):
    check = type("Own", (), {"words": words})()
    with pytest.raises(ExtractionError, match=message):
        extract(matching("a*"), "ab", method=Direct(checks=[check]))
