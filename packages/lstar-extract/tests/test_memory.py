import re
from dataclasses import replace

import numpy as np
import pytest

from dfa_core import DFA, CounterAutomaton, MemoryAutomaton
from learning_models import coin
from lstar_extract import (
    ExtractionError,
    FunctionModel,
    compare,
    draw_result,
    evaluate,
    extract,
    load_result,
    render_report,
)
from lstar_extract._base.sample import Sample
from lstar_extract._memory.depths import deep_words, holds_to
from lstar_extract._memory.machine import Machine, Memory
from lstar_extract._regular.variations import Variations
from memory_languages import LANGUAGES, OTHERS, model_of, shallow, words_of

ALL = LANGUAGES | OTHERS
BRACKETS = words_of(LANGUAGES["dyck-1"], 1200, range(1, 31), seed=0)
QUICK = {"memory": True, "time_limit": None, "max_queries": 15_000}


def cases():
    for name in ALL:
        for noise in 0, 0.02:
            quick = (name, noise) in (("anbncn", 0), ("reversal", 0), ("dyck-1", 0.02))
            if quick or noise or name in OTHERS:
                yield pytest.param(name, noise, marks=() if quick else pytest.mark.slow)


@pytest.mark.parametrize(("name", "noise"), list(cases()))
def test_a_small_machine_is_right_on_words_ten_times_as_long(name, noise):
    language = alphabet, accepts, _ = ALL[name]
    words = words_of(language, 3000, range(1, 41), seed=0)
    result = extract(
        model_of(accepts, noise), alphabet, words=words, **QUICK | {"max_queries": 40_000}
    )
    assert isinstance(result.automaton, MemoryAutomaton)
    assert result.automaton.num_states <= 6
    far = words_of(language, 400, range(360, 401), seed=1)
    assert np.mean(result.automaton.accepts_many(far) == list(map(accepts, far))) >= 0.995
    assert result.memory.beyond is None


@pytest.fixture(scope="module")
def counting():
    return extract(
        model_of(LANGUAGES["dyck-1"][1]), "()", words=BRACKETS, target=r"(\(\))*", **QUICK
    )


def test_a_chosen_machine_is_scored_saved_and_compared_like_any_other(counting, tmp_path):
    model, machine = model_of(LANGUAGES["dyck-1"][1]), counting.automaton
    assert isinstance(machine, CounterAutomaton)
    assert (machine.num_states, counting.stop_reason) == (2, "converged")
    assert counting.fidelity == evaluate(machine, model, counting.test_labels)
    assert counting.contradictions.count == 0
    assert counting.smallest().automaton == counting.readable.automaton == machine
    assert counting.target.distinguishing_word == tuple("(())")
    assert load_result(counting.save(tmp_path)) == counting
    ladder = counting.memory.finite.automaton
    deep = "(" * 200 + ")" * 200
    assert compare([counting, ladder], [deep]).pairs[0, 1].distinguishing_word == tuple(deep)
    assert "none among these words" in str(compare([counting, machine]))
    draw_result(counting, tmp_path / "machine.svg")
    assert "c+1" in (tmp_path / "machine.svg").read_text()
    assert "clearly beats the best finite automaton" in render_report(counting)
    assert not any("finite-state" in note for note in counting.notes)


@pytest.mark.parametrize("noise", [0, pytest.param(0.02, marks=pytest.mark.slow)])
def test_a_model_that_counts_to_14_is_finite_and_the_depth_is_found(noise):
    result = extract(model_of(shallow(14), noise), "()", words=BRACKETS, **QUICK)
    memory = result.memory
    assert isinstance(result.automaton, DFA)
    assert memory.holds_to == 14
    assert memory.within.rate >= 1 - 2 * noise
    assert 0.4 < memory.beyond.rate < 0.6
    assert memory.by_depth[14].rate > 0.85 > 0.65 > memory.by_depth[15].rate
    assert "follows it up to depth 14" in render_report(result)


@pytest.mark.slow
def test_a_rare_language_that_is_counted_only_so_far_comes_back_as_that_ladder():
    language = LANGUAGES["anb2n"]
    model = model_of(lambda word: language[1](word) and len(word) <= 105, noise=0.01)
    result = extract(model, "ab", words=words_of(language, 3000, range(1, 41), seed=0), **QUICK)
    assert isinstance(result.automaton, DFA)
    assert [result.automaton.accepts("a" * n + "bb" * n) for n in (35, 40)] == [True, False]


REGULAR = {
    "a coin": lambda w: coin([w])[0],
    "the last symbol": lambda w: w.endswith(")"),
    "depth 2": shallow(2),
    "depth 5": shallow(5),
    "equal modulo 5": lambda w: (2 * w.count("(") - len(w)) % 5 == 0,
    "nine openings": lambda w: w.count("(") >= 9,
    "two runs": lambda w: bool(re.fullmatch(r"\(*\)*", w)),
}


@pytest.mark.parametrize(
    ("name", "noise"),
    [
        pytest.param(name, noise, marks=[pytest.mark.slow] * bool(noise or number > 2))
        for number, name in enumerate(REGULAR)
        for noise in (0, 0.03)
    ],
)
def test_no_memory_wins_on_a_regular_language_or_a_coin_and_none_does_harm(name, noise):
    model = model_of(REGULAR[name], noise)
    result = extract(model, "()", words=BRACKETS, **QUICK)
    assert isinstance(result.automaton, DFA)
    assert (
        result.fidelity.high
        >= extract(model, "()", words=BRACKETS, **QUICK | {"memory": False}).fidelity.rate
    )


@pytest.mark.slow
def test_exceptions_to_a_counter_are_not_taken_for_noise():
    def accepts(word):
        return LANGUAGES["dyck-1"][1](word) and not word.startswith("()()(()")

    plain, both = (
        extract(
            model_of(accepts),
            "()",
            words=BRACKETS,
            **QUICK | {"memory": memory, "max_queries": 60_000},
        )
        for memory in (False, True)
    )
    fresh = words_of(LANGUAGES["dyck-1"], 6000, range(1, 31), seed=1)
    ours, theirs = (evaluate(result, model_of(accepts), fresh).rate for result in (both, plain))
    assert ours >= theirs - 0.005


def test_the_passive_method_asks_only_the_given_words():
    language, asked = LANGUAGES["dyck-2"], set()
    words = words_of(language, 1200, range(1, 21), seed=0)

    def model(batch):
        asked.update(map("".join, batch))
        return model_of(language[1])(batch)

    result = extract(model, language[0], words=words, method="passive", **QUICK)
    assert isinstance(result.automaton, MemoryAutomaton)
    assert asked <= set(words)
    assert (result.memory.by_depth, result.memory.holds_to) == ({}, 0)


def test_labels_limits_and_caps_are_kept():
    def model(words):
        assert max(map(len, words)) <= 50
        return ["tie" if not (d := 2 * w.count("a") - len(w)) else "ab"[d < 0] for w in words]

    result = extract(FunctionModel(model, max_length=50), "ab", max_states=4, **QUICK)
    assert result.automaton.num_states == 1
    assert result.automaton.outputs(["a" * 90 + "b" * n for n in (89, 90, 91)]) == ["a", "tie", "b"]
    assert result.queries <= QUICK["max_queries"]
    with pytest.raises(ExtractionError, match="True or False"):
        extract(model, "ab", memory="stack")


def test_without_memory_the_note_names_it():
    result = extract(model_of(LANGUAGES["anb2n"][1]), "ab", time_limit=None, max_queries=40_000)
    assert result.memory is None
    assert any("may not be finite-state" in n and "memory=True" in n for n in result.notes)


def test_noise_alone_shows_no_depth_and_a_coin_holds_to_none():
    rng, depths = np.random.default_rng(0), np.repeat(np.arange(1, 41), 20)
    assert [holds_to(depths, rng.random(800) < 0.03) for _ in range(20)].count(40) >= 19
    assert holds_to(depths, rng.random(800) < 0.5) == 0


def test_one_easy_word_beyond_a_gap_does_not_raise_the_depth():
    depths = np.array([*range(1, 18), *range(1, 18), 92, 93, *np.repeat(range(103, 128), 2)])
    assert holds_to(depths, np.array([False] * 34 + [False, True] * 26)) == 17


def test_a_model_that_knows_only_the_order_is_not_said_to_count():
    """Its only use of a counter is to reject the words that start with b, so no depth tests one."""
    table = np.array([[[0, 1], [0, 2], [0, 1]], [[2, 1]] * 3, [[2, 2]] * 3])
    counter = Memory(np.array([[[1], [-1]]] * 2), -1, stack=False)
    machine = Machine(counter, table, np.array([[0] * 3, [1] * 3, [0] * 3]))
    codes = ["\0" * n + "\1" * m for n in range(8) for m in range(8)]
    given, vary = Sample(codes, machine.labels(codes)), Variations("\0\1", np.random.default_rng(0))
    assert max(map(len, deep_words(machine, given, None, vary, ())), default=0) <= 2
    counting = replace(machine, outputs=np.array([[0] * 3, [0, 1, 0], [0] * 3]))
    deep = deep_words(counting, given, None, vary, ())
    assert len(deep) > 50
    assert all(code == "".join(sorted(code)) for code in deep)
