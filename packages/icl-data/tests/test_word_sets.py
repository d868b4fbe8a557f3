from collections import Counter
from functools import cache

import numpy as np
import pytest

from dfa_core import DFA
from icl_data import PAPER_LANGUAGES, DataError, balanced_words, language, make_words

SPARSE = ["(aa)*", "(abab)*", "tomita-1", "tomita-2"]
default_splits = cache(make_words)


def parts(data):
    return data.train, data.validation, data.test


def one_edit_away(word, alphabet):
    for place in range(len(word) + 1):
        yield word[:place] + word[place + 1 :]
        for symbol in alphabet:
            yield (*word[:place], symbol, *word[place:])
            yield (*word[:place], symbol, *word[place + 1 :])


@pytest.mark.parametrize("name", PAPER_LANGUAGES)
def test_splits_are_disjoint_rightly_labelled_and_balanced(name):
    data, dfa = default_splits(name), language(name)
    words = [word for part in parts(data) for word in part.words]
    assert len(set(words)) == len(words)
    assert data.sparse == (name in SPARSE)
    for part in parts(data):
        assert part.labels.tolist() == [dfa.accepts(word) for word in part.words]
        assert np.average(part.labels, weights=part.weights) == pytest.approx(0.5)
        assert part.weights.mean() == pytest.approx(1)


def test_a_dense_language_has_the_papers_lengths_and_is_balanced_in_each():
    data = balanced_words("tomita-4")
    counts = Counter(zip(data.lengths.tolist(), data.labels.tolist(), strict=True))
    assert set(data.lengths) == {*range(16), 20, 25, 30}
    assert 3300 < len(data) < 3500
    assert all(counts[n, True] == counts[n, False] for n in (7, 8, 9, 15, 30))
    assert counts[30, True] == 150
    assert (counts[3, True], counts[3, False]) == (7, 1)


def test_weights_balance_each_length_so_that_length_tells_nothing():
    data = balanced_words("tomita-7", lengths=range(4, 9))
    for length in range(4, 9):
        own = data.lengths == length
        assert np.average(data.labels[own], weights=data.weights[own]) == pytest.approx(0.5)


def test_splits_follow_the_fractions():
    data = make_words("parity", lengths=[20, 21], per_length=200, fractions=(0.8, 0, 0.2))
    assert [len(part) for part in parts(data)] == [320, 0, 80]
    assert data.test.labels.sum() == 40


def test_members_too_rare_for_rejection_are_found():
    data = balanced_words("tomita-7", lengths=[200], per_length=50)
    assert data.labels.sum() == 25
    assert all("".join(word).count("10") <= 1 for word in data.subset(data.labels).words)


def test_members_are_uniform_among_their_length():
    drawn = Counter()
    for seed in range(300):
        data = balanced_words("tomita-4", lengths=[5], per_length=8, near_misses=0, seed=seed)
        drawn.update(data.subset(data.labels).words)
    assert len(drawn) == 24
    chi_square = sum((count - 50) ** 2 / 50 for count in drawn.values())
    assert chi_square < 49.7  # the 99.9th percentile at 23 degrees of freedom


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize(("name", "length"), [("tomita-7", 30), ("tomita-1", 40), ("d2", 31)])
def test_the_asked_share_of_non_members_is_one_edit_from_a_member(name, length, share):
    data = balanced_words(name, lengths=[length - 1, length], per_length=200, near_misses=share)
    others = data.subset(~data.labels & (data.lengths == length)).words
    near = [data.language.accepts_many(list(one_edit_away(w, "01"))).any() for w in others]
    assert np.mean(near) == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("name", SPARSE)
def test_a_sparse_language_is_scored_on_seen_and_on_unseen_lengths(name):
    data = default_splits(name)
    trained, lengths = set(data.train.words), set(data.train.lengths)
    for split in ("validation", "test"):
        seen, unseen = data.seen_lengths(split), data.unseen_lengths(split)
        assert set(seen.lengths) == lengths
        assert lengths.isdisjoint(unseen.lengths)
        assert 0 < seen.labels.sum() < len(seen)
        assert 0 < unseen.labels.sum() < len(unseen)
        assert set(seen.words + unseen.words) - trained == set(getattr(data, split).words)
    assert set(data.unseen_lengths("validation").lengths).isdisjoint(data.unseen_lengths().lengths)


def test_only_the_words_that_cannot_be_held_out_are_reused():
    data = default_splits("tomita-1")
    reused = set(data.seen_lengths().words) & set(data.train.words)
    assert {word for word in reused if "0" in word} <= {("0",)}


def test_a_dense_language_reuses_no_training_word():
    data = default_splits("tomita-4")
    assert data.seen_lengths().words == data.test.words
    assert data.seen_lengths("validation").words == data.validation.words
    assert len(data.unseen_lengths()) == 0


def test_a_language_with_rare_non_members_is_sparse_too():
    data = make_words(~language("tomita-1"), lengths=range(20))
    assert data.sparse
    assert not data.unseen_lengths().labels.all()


def test_symbols_of_several_characters_stay_whole():
    dfa = DFA(["<unk>", "a b", "é"], [[1, 0, 0], [0, 1, 1]], [0])
    data = balanced_words(dfa, lengths=[6], per_length=40)
    assert data.labels.tolist() == [word.count("<unk>") % 2 == 0 for word in data.words]
    assert {len(word) for word in data.words} == {6}


def test_the_seed_alone_decides_the_words():
    first, again, other = (make_words("mod-3", lengths=[12], seed=seed) for seed in (1, 1, 2))
    for a, b in zip(parts(first), parts(again), strict=True):
        assert a.words == b.words
    assert first.test.words != other.test.words


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("(0|1)*", {}, "no non-member"),
        ("d2", {"lengths": [3, 5]}, "no member"),
        ("d2", {"lengths": []}, "no member"),
        ("d2", {"lengths": 10}, "range"),
        ("d2", {"lengths": [-1]}, "A length"),
        ("d2", {"per_length": 1}, "per_length"),
        ("d2", {"near_misses": 50}, "near_misses"),
        ("d2", {"fractions": (0.8, 0.2)}, "three numbers"),
        ("d2", {"fractions": (0.8, 0.2, 0.2)}, "sum to 1"),
        ("d2", {"fractions": (0, 0, 1)}, "training"),
        ("d2", {"seed": None}, "seed"),
    ],
)
def test_impossible_requests_are_refused(source, options, message):
    with pytest.raises(DataError, match=message):
        make_words(source, **options)


@pytest.mark.parametrize("size", [{"per_length": 10**9}, {"lengths": [10**8]}])
def test_more_words_than_any_memory_holds_are_refused(size):
    with pytest.raises(DataError, match="limit is 200,000,000 symbols"):
        make_words("tomita-4", **size)
