import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest

from learning_models import Recorded, all_words
from lstar_extract import ExtractionError
from lstar_extract._base.codes import Codec
from lstar_extract._teacher.cache import AnswerCache

CODEC = Codec("ab")
CODES = CODEC.encode(all_words("ab", 10))


class Named:
    def __init__(self, name):
        self.fingerprint = lambda: name


def rare(codes):
    """One label for all but eight words."""
    return ["short" if len(code) == 3 else "other" for code in codes]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "new" / "answers.db"
    with AnswerCache(path, Named("one"), CODEC) as cache:
        cache.store(CODES, rare(CODES))
    return path


def verify(path, ask, longest=None):
    with AnswerCache(path, Named("one"), CODEC) as cache:
        cache.verify(ask, longest)


def edit(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_labels_keep_their_types_and_the_first_answer_stays(tmp_path):
    codec = Codec(map(str, range(60_000)))
    labels = [None, True, 1, "1", "true", 2**70, "\ud800"]
    codes = ["", "\0", "\0\0", "\0\1", chr(0xD800), chr(0xD800) + chr(0xDC00), chr(200)]
    with AnswerCache(tmp_path / "a.db", None, codec) as cache:
        cache.store(codes, labels)
        cache.store(codes[:2], ["late", "late"])
    with AnswerCache(tmp_path / "a.db", None, codec) as cache:
        found = cache.lookup(["\1", *codes])
    assert repr(found) == repr(dict(zip(codes, labels, strict=True)))


def test_the_order_of_the_alphabet_does_not_matter(tmp_path):
    words = all_words("abc", 6)
    spelt = ["".join(word) for word in words]
    first, second = Codec("abc"), Codec("cab")
    with AnswerCache(tmp_path / "a.db", None, first) as cache:
        cache.store(first.encode(words), spelt)
    with AnswerCache(tmp_path / "a.db", None, second) as cache:
        cache.verify(lambda codes: ["".join(word) for word in second.decode(codes)], None)
        assert list(cache.lookup(second.encode(words)).values()) == spelt


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_in_the_middle_of_a_batch_loses_only_that_batch(tmp_path):
    script = """
import os, signal, sys
from lstar_extract._base.codes import Codec
from lstar_extract._teacher.cache import AnswerCache

def labels():
    yield from ["long enough to spill into the file" * 100] * 1999
    os.kill(os.getpid(), signal.SIGKILL)

cache = AnswerCache(sys.argv[1], None, Codec("ab"))
cache.store([""], ["kept"])
cache.store([chr(1) * n for n in range(1, 2001)], labels())
"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "a.db"], check=False)
    assert run.returncode == -signal.SIGKILL
    with AnswerCache(tmp_path / "a.db", None, CODEC) as cache:
        assert cache.lookup(["", "\1"]) == {"": "kept"}


def test_two_extractions_can_share_a_cache(tmp_path):
    (tmp_path / "a.db").touch()
    with (
        AnswerCache(tmp_path / "a.db", None, CODEC) as one,
        AnswerCache(tmp_path / "a.db", None, CODEC) as other,
    ):
        one.verify(pytest.fail, None)
        one.store(["\0"], [1])
        other.verify(lambda codes: [1], None)
        one.store(["\1"], [2])
        other.store([""], [3])
        assert one.lookup(CODES) == other.lookup(CODES) == {"": 3, "\0": 1, "\1": 2}


def test_probes_are_few_repeatable_and_spread_over_the_labels(path):
    first, second = Recorded(rare), Recorded(rare)
    verify(path, first)
    verify(path, second)
    assert first.batches == second.batches
    assert len(set(first.words)) == len(first.words)
    assert Counter(rare(first.words)) == {"short": 8, "other": 40}
    assert "" in first.words


def test_probes_keep_to_the_length_limit(path):
    model = Recorded(rare)
    verify(path, model, longest=2)
    assert sorted(model.words) == sorted(CODES[:7])


def test_a_mismatch_that_does_not_hold_is_forgiven(path):
    model = Recorded(lambda codes: rare(codes) if model.batches[1:] else ["?", *rare(codes[1:])])
    verify(path, model)
    assert model.batches[1:] == [model.batches[0][:1]]


@pytest.mark.parametrize("label", ["other", "neither"])
def test_a_mismatch_that_holds_refuses_the_cache(path, label):
    before, model = files(path.parent), Recorded(lambda codes: [label] * len(codes))
    with pytest.raises(ExtractionError, match=f"another model.*asked twice, gives '{label}'"):
        verify(path, model)
    assert len(model.words) <= 64
    assert files(path.parent) == before


def other_database(path):
    path.unlink()
    edit(path, "CREATE TABLE answers (word, label)")


@pytest.mark.parametrize(
    ("change", "name", "alphabet", "message"),
    [
        (None, "two", "ab", "another model.*'one'.*'two'"),
        (None, None, "ab", "another model.*'one'.*none"),
        (None, 1, "ab", "must return a str"),
        (None, "one", "abc", "another alphabet.*'c'"),
        (None, "one", "a", "another alphabet.*'b'"),
        (lambda path: edit(path, "PRAGMA user_version = 2"), "one", "ab", "version 2.*Upgrade"),
        (lambda path: edit(path, "DELETE FROM model"), "one", "ab", "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "one", "ab", "damaged"),
        (lambda path: path.write_text("ab\nba\n"), "one", "ab", "not a cache"),
        (other_database, "one", "ab", "not a cache"),
    ],
)
def test_a_refused_file_is_left_whole(path, change, name, alphabet, message):
    if change:
        change(path)
    before = files(path.parent)
    with pytest.raises(ExtractionError, match=message):
        AnswerCache(path, Named(name), Codec(alphabet))
    assert files(path.parent) == before


def test_a_path_that_cannot_be_a_cache_is_explained(path):
    for place, message in (path.parent, "not a file"), (path / "a", "Cannot use"), (True, "a path"):
        with pytest.raises(ExtractionError, match=message):
            AnswerCache(place, None, CODEC)
