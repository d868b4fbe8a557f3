import re
import zlib
from itertools import product

import pytest

from dfa_core import DFA, CounterAutomaton, MooreMachine
from learning_models import Recorded
from lstar_extract import ExtractionError, FunctionModel, load_result, render_report, verify
from memory_languages import LANGUAGES, model_of, shallow

QUICK = {"max_queries": 8000, "time_limit": None}
BALANCED = model_of(LANGUAGES["dyck-1"][1])


def matching(pattern):
    return model_of(lambda word: bool(re.fullmatch(pattern, word)))


def spelt(verdict):
    return ["".join(error.word) for error in verdict.counterexamples]


def test_a_depth_limit_is_found_against_a_function_with_its_family(tmp_path):
    model = model_of(shallow(14))
    verdict = verify(model, BALANCED, "()", **QUICK)
    assert spelt(verdict)[0] == "(" * 15 + ")" * 15
    assert spelt(verdict) == sorted(spelt(verdict), key=len)
    for error in verdict.counterexamples:
        assert [error.model, error.expected] == model([error.word]) + BALANCED([error.word])
    assert str(verdict.families[0]) == "every [(]ⁿ [)]ⁿ that was tried, for n from 15 to 64"
    assert (verdict.bound, verdict.queries <= 8000) == (None, True)
    assert "A shorter one may exist" in str(verdict)
    assert load_result(verdict.save(tmp_path)) == verdict


def test_a_family_ends_where_the_errors_do():
    verdict = verify(matching("(ab){0,6}c|(ab){13,}c"), "(ab)*c", "abc", **QUICK)
    (family,) = verdict.families
    assert [family.word(n) for n in range(family.first, family.last + 1)] == [
        tuple("ab" * n + "c") for n in range(7, 13)
    ]
    assert not family.open
    assert str(family) == "every (ab)ⁿ c, for n from 7 to 12"


@pytest.mark.parametrize("function", [False, True])
def test_members_that_uniform_words_never_hit_are_tried(function):
    right = "(abc|cab|bbc)*"
    specification = matching(right) if function else right
    model = model_of(lambda w: bool(re.fullmatch(right, w)) and "cabbbccababc" not in w)
    assert len(spelt(verify(model, specification, "abc", **QUICK))[0]) == 12


@pytest.mark.parametrize(
    ("relation", "expected"), [("equal", "ab"), ("subset", "bbb"), ("superset", "ab")]
)
def test_an_inclusion_counts_one_kind_of_error_and_asks_for_no_other(relation, expected):
    verdict = verify(matching("a*|bbb"), "a*|ab", "ab", relation=relation, **QUICK)
    assert spelt(verdict)[0] == expected
    assert len(spelt(verdict)) == 1 + (relation == "equal")
    assert "No shorter word is an error" in str(verdict)


def test_without_errors_the_verdict_says_what_was_checked():
    model = Recorded(matching("(a|bb)*"))
    verdict = verify(model, "(a|bb)*", "ab", max_length=30, **QUICK)
    asked, draws = set(model.words), sum(verdict.sampled.values())
    assert (verdict.counterexamples, verdict.families) == ((), ())
    assert verdict.exhaustive_length >= 9
    assert all(
        w in asked for n in range(verdict.exhaustive_length + 1) for w in product("ab", repeat=n)
    )
    assert max(map(len, asked)) == 30
    assert verdict.bound == pytest.approx(3 / draws, rel=0.01)
    for text in str(verdict), render_report(verdict):
        assert "a uniform length up to 30" in text
        assert not re.search(r"\bprove[dn]?\b", text)


def test_the_bound_holds_for_a_known_rate_of_errors():
    """The errors are 0.4% of the words of 12 symbols or more, and no search can aim at them."""
    rate, runs = 0.004 * 29 / 41, 40
    bounds = [
        verify(
            model_of(lambda w, s=seed: len(w) >= 12 and zlib.crc32(w.encode(), s) % 250 == 0),
            DFA("ab", [[0, 0]], []),
            "ab",
            max_length=40,
            max_queries=300,
            time_limit=None,
            seed=seed,
        ).bound
        for seed in range(runs)
    ]
    assert 5 < bounds.count(None) < runs
    assert all(bound is None or bound > rate for bound in bounds)


def test_given_words_are_checked_and_shrunk():
    secret = "abbabaabbbabaaabbabbbaababbbabab"
    verdict = verify(
        model_of(lambda w: secret in w), "[^ab]", "ab", words=["bb" + secret + "a"], **QUICK
    )
    assert spelt(verdict)[0] == secret


def test_labels_and_machines_with_memory_serve_as_specifications():
    def lead(words):
        return ["a" if 2 * w.count("a") > len(w) or "b" * 20 in "".join(w) else "b" for w in words]

    counter = CounterAutomaton("ab", [[[0]]], [[1], [-1]], [["b", "b", "a"]])
    assert spelt(verify(lead, counter, "ab", **QUICK))[0] == "b" * 20
    assert spelt(verify(lead, MooreMachine("ab", [[0, 0]], ["b"]), "ab", **QUICK))[0] == "a"
    assert spelt(verify(lead, "a+", "ab", accept="a", relation="subset", **QUICK))[0] == "aab"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"relation": "within"}, "relation must be one of"),
        ({"max_length": -1}, "max_length must be"),
        ({"specification": 3}, "specification must be a regex"),
        ({"specification": "(a"}, "The specification '\\(a' cannot be used"),
        ({"specification": lambda words: 1 / 0}, "ZeroDivisionError"),
        ({"model": lambda words: ["x"] * len(words)}, "accept="),
        ({"words": ["abc"]}, "not in the alphabet"),
    ],
)
def test_bad_input_is_named(settings, message):
    with pytest.raises(ExtractionError, match=message):
        verify(**{"model": matching("a*"), "specification": "a*", "alphabet": "ab"} | settings)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, ConnectionError])
def test_ctrl_c_and_a_failure_keep_what_was_found(fault):
    found = []

    def model(words):
        if found and fault:
            found.append(None)
            if len(found) == 3 or fault is ConnectionError:
                raise fault
        found.extend(word for word in words if not found and len(word) > 20)
        return [len(word) > 20 for word in words]

    try:
        verdict = verify(model, "[^ab]", "ab", **QUICK)
    except ExtractionError as error:
        verdict = error.result
    assert verdict.stop_reason == ("failed" if fault is ConnectionError else "interrupted")
    assert len(spelt(verdict)[0]) > 20


def test_a_stale_cache_neither_hides_an_error_nor_invents_one(tmp_path):
    right, wrong = matching("a*"), matching("a*|b{9}")
    for number, (first, second) in enumerate([(right, wrong), (wrong, right)]):
        verify(first, "a*", "ab", cache=tmp_path / f"{number}.db", **QUICK)
        with pytest.raises(ExtractionError, match="belongs to another model"):
            verify(second, "a*", "ab", cache=tmp_path / f"{number}.db", **QUICK)
    named = {"specification": "a*", "alphabet": "ab", "cache": tmp_path / "named.db", **QUICK}
    once, again = (verify(FunctionModel(wrong, name="v1"), **named) for _ in range(2))
    assert again.counterexamples == once.counterexamples
    assert again.queries_sent < once.queries_sent / 5
    with pytest.raises(ExtractionError, match="belongs to another model"):
        verify(FunctionModel(right, name="v1"), **named)


def test_an_error_that_the_model_does_not_repeat_is_not_listed():
    seen = set()

    def model(words):
        labels = [word == tuple("b" * 9) and word not in seen for word in words]
        seen.update(words)
        return labels

    with pytest.raises(ExtractionError, match="did not repeat"):
        verify(model, "[^ab]", "ab", **QUICK)


def test_a_clean_verdict_says_what_it_could_not_try():
    secret = matching("abbabaabbbabaaabbabbbaababbbabab")
    words = [f"{n:020b}".replace("0", "a").replace("1", "b") for n in range(500)]
    notes = verify(secret, secret, "ab", words=words, max_queries=400, time_limit=2).notes
    assert any("No word of a second label" in note for note in notes)
    assert any("of the given words unchecked" in note for note in notes)
