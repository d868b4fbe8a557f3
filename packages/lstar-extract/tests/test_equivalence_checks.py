import math

import numpy as np
import pytest

from dfa_core import DFA
from learning_models import Recorded, matching, random_dfa, random_words
from lstar_extract import (
    PAC,
    Direct,
    Exhaustive,
    ExtractionError,
    GivenWords,
    Mutations,
    RandomWp,
    WMethod,
    extract,
)
from lstar_extract._base.codes import Codec
from lstar_extract._base.hypothesis import Hypothesis
from lstar_extract._base.labels import LabelTable
from lstar_extract._regular.teacher import Teacher
from lstar_extract._teacher.budget import Budget
from lstar_extract._teacher.oracle import Oracle

REJECT_ALL = DFA("ab", [[0, 0]], [])


def searcher(check, model, words=()):
    """Return a function from a DFA over a and b to the check's counterexamples, as strings."""
    codec = Codec("ab")
    oracle = Oracle(model, codec, Budget(), LabelTable(codec, accept=True))
    search = check._start(Teacher(oracle, codec.encode(words), np.random.default_rng(0)))

    def counterexamples(dfa):
        hypothesis = Hypothesis(dfa.transitions, np.array(dfa.labels, dtype=np.intp))
        return ["".join(word) for word in codec.decode(search(hypothesis))]

    return counterexamples


@pytest.mark.parametrize("seed", range(4))
def test_the_w_method_finds_every_changed_transition(seed):
    dfa = random_dfa(7, "ab", seed)
    for state, symbol, target in np.ndindex(dfa.num_states, 2, dfa.num_states):
        table = dfa.transitions.copy()
        table[state, symbol] = target
        changed = DFA("ab", table, dfa.accepting)
        found = searcher(WMethod(max_states=dfa.num_states), changed.outputs)(dfa)
        assert bool(found) == (dfa.distinguishing_word(changed) is not None)


def test_the_w_method_finds_extra_states_only_up_to_its_bound():
    lock = matching("abbab.*")
    assert searcher(WMethod(max_states=5), lock)(REJECT_ALL) == ["abbab"]
    assert searcher(WMethod(max_states=4), lock)(REJECT_ALL) == []


def test_random_wp_reaches_a_state_that_random_words_would_miss():
    found = searcher(RandomWp(), matching("(ab){15}(|b)"))(DFA.from_regex("(ab){15}", "ab"))
    assert set(found) == {"ab" * 15 + "b"}


def test_exhaustive_checks_exactly_to_its_depth():
    model = Recorded(matching("b{6}"))
    assert searcher(Exhaustive(depth=5), model)(REJECT_ALL) == []
    assert len(set(model.words)) == 2**6 - 1
    assert searcher(Exhaustive(depth=6), model)(REJECT_ALL) == ["bbbbbb"]


def test_given_words_covers_their_prefixes_unless_told_not_to():
    assert searcher(GivenWords(), matching("ab"), ["abba"])(REJECT_ALL) == ["ab"]
    assert searcher(GivenWords(prefixes=False), matching("ab"), ["abba"])(REJECT_ALL) == []


def test_mutations_keep_the_lengths_of_the_words_and_find_their_neighbours():
    model = Recorded(matching("a{9}ba{10}"))
    assert searcher(Mutations(), model, ["a" * 20, "bbb", ""])(REJECT_ALL)
    assert {len(word) for word in model.words} == {3, 20}


def test_pac_draws_angluins_number_of_words_in_each_round():
    model = Recorded(matching(""))
    search = searcher(PAC(epsilon=0.02, delta=0.05), model, ["a" * 60])
    for i in 1, 2, 3:
        model.batches.clear()
        assert search(REJECT_ALL) == []
        assert len(model.words) == math.ceil((math.log(1 / 0.05) + i * math.log(2)) / 0.02)


def test_a_later_check_finds_what_an_earlier_one_passed_and_the_result_names_both():
    model, words = matching("b{7}a*"), random_words(40, "ab", longest=5)
    first = extract(model, "ab", words=words, method=Direct(checks=[PAC()]))
    both = extract(model, "ab", words=words, method=Direct(checks=[PAC(), Exhaustive(depth=9)]))
    assert first.automaton.num_states == 1
    assert both.automaton.distinguishing_word(DFA.from_regex("b{7}a*", "ab")) is None
    assert any("PAC(epsilon=0.01, delta=0.01), Exhaustive(depth=9)" in n for n in both.notes)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: PAC(epsilon=0.0), "epsilon"),
        (lambda: PAC(delta=1.5), "delta"),
        (lambda: Exhaustive(depth=-1), "depth"),
        (lambda: WMethod(max_states=2.5), "max_states"),
        (lambda: RandomWp(count=0), "count"),
        (lambda: Direct(checks=[]), "checks"),
        (lambda: Direct(checks=PAC()), "checks"),
        (lambda: Direct(checks=[PAC]), "checks"),
        (lambda: Direct(learner="ttt"), "'kv', 'lstar'"),
    ],
)
def test_bad_settings_are_refused_by_name(make, named):
    with pytest.raises(ExtractionError, match=named):
        make()
