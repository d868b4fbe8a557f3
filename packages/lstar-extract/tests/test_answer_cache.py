"""The cache's file: what it keeps, and what it refuses."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from learning_models import Recorded, all_words
from lstar_extract import ExtractionError
from lstar_extract._base.codes import Codec
from lstar_extract._base.protocols import Fingerprint
from lstar_extract._teacher.cache import AnswerCache
from lstar_extract._teacher.oracle import Labels

CODEC = Codec("ab")
CODES = CODEC.encode(all_words("ab", 10))
FIRST_FORMAT = Path(__file__).parent / "stored" / "v1" / "answers.db"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and locks")


def opened(path, name="one", alphabet="ab", longest=None):
    fingerprint = name and Fingerprint(name)
    return closing(AnswerCache(path, fingerprint, Codec(alphabet), Labels(), longest))


def rare(codes):
    """One label for all but eight words."""
    return ["short" if len(code) == 3 else "other" for code in codes]


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "new" / "answers #1?.db"
    with opened(path) as cache:
        cache.settle(CODES, rare(CODES), pytest.fail)
    return path


def edit(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_labels_keep_their_types(tmp_path):
    alphabet = list(map(str, range(60_000)))
    labels = [None, True, 1, "1", (frozenset({9, 10}), "true"), 2**70, "\ud800"]
    codes = ["", "\0", "\0\0", "\0\1", chr(0xD800), chr(0xD800) + chr(0xDC00), chr(200)]
    with opened(tmp_path / "a.db", alphabet=alphabet) as cache:
        cache.settle(codes, labels, pytest.fail)
    with opened(tmp_path / "a.db", alphabet=alphabet) as cache:
        found = cache.lookup(["\1", *codes])
    assert found == dict(zip(codes, labels, strict=True))
    assert list(map(type, found.values())) == list(map(type, labels))


def test_the_order_of_the_alphabet_does_not_matter(tmp_path):
    words, other = all_words("abc", 6), Codec("cab")
    spelt = ["".join(word) for word in words]
    with opened(tmp_path / "a.db", alphabet="abc") as cache:
        cache.settle(Codec("abc").encode(words), spelt, pytest.fail)
    with opened(tmp_path / "a.db", alphabet="cab") as cache:
        assert list(cache.lookup(other.encode(words)).values()) == spelt
        assert list(map(tuple, cache.lookup(cache.probes).values())) == other.decode(cache.probes)


@posix
def test_a_kill_in_the_middle_of_a_batch_loses_only_that_batch(path):
    script = """
import os, signal, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
spilling = [(bytes([9]) * n, n, "long enough to reach the file" * 100) for n in range(1, 2000)]
database.executemany("INSERT INTO answers VALUES (?, ?, ?)", spilling)
os.kill(os.getpid(), signal.SIGKILL)
"""
    size, run = path.stat().st_size, subprocess.run([sys.executable, "-c", script, path])
    assert run.returncode == -signal.SIGKILL and path.stat().st_size > size
    with opened(path) as cache:
        assert list(cache.lookup([*CODES, "\t"]).values()) == rare(CODES)


@posix
def test_opening_a_cache_keeps_the_locks_of_this_process(path):
    script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"
    with closing(sqlite3.connect(path)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with opened(path):
            pass
        rival = subprocess.run([sys.executable, "-c", script, path], capture_output=True)
    assert b"database is locked" in rival.stderr


@pytest.mark.parametrize(("name", "shared"), [("one", {"\0": 1, "": 3}), (None, {})])
def test_only_a_named_model_takes_answers_that_came_after_its_probes(tmp_path, name, shared):
    (tmp_path / "a.db").touch()
    with opened(tmp_path / "a.db", name) as one, opened(tmp_path / "a.db", name) as other:
        one.settle(["\0"], [1], pytest.fail)
        other.settle(["", "\0"], [3, 1], pytest.fail)
        assert one.lookup(CODES) == other.lookup(CODES) == shared
    with opened(tmp_path / "a.db", name) as later:
        assert later.lookup(CODES) == {"\0": 1, "": 3}


def test_probes_are_few_spread_over_the_labels_and_within_the_length_limit(path):
    with opened(path) as cache, opened(path, longest=2) as limited:
        assert Counter(rare(set(cache.probes))) == {"short": 8, "other": 40}
        assert "" in cache.probes
        assert sorted(limited.probes) == sorted(CODES[:7])


def test_a_mismatch_is_asked_once_more_and_refuses_the_cache_only_if_it_repeats(path):
    before, new, asked = files(path.parent), "\0" * 11, Recorded(rare)
    with opened(path) as cache:
        with pytest.raises(ExtractionError, match=r"another model.*'other'.*twice, gives '\?'"):
            cache.settle([new, ""], ["new", "?"], lambda code: "?")
        assert files(path.parent) == before
        standing = cache.settle([new, "", "\0"], ["new", "?", "other"], lambda c: asked([c])[0])
        assert standing == ["new", "other", "other"] and asked.batches == [[""]]
        assert cache.lookup([new, ""]) == {new: "new", "": "other"}


def other_database(path):
    path.unlink()
    edit(path, "CREATE TABLE answers (word, label)")


@pytest.mark.parametrize(
    ("change", "name", "alphabet", "message"),
    [
        (None, "two", "ab", "another model.*'one'.*'two'"),
        (None, None, "ab", "another model.*'one'.*none"),
        (None, "one", "abc", "another alphabet.*'c'"),
        (None, "one", "a", "another alphabet.*'b'"),
        (lambda path: edit(path, "PRAGMA user_version = 3"), "one", "ab", "version 3.*Upgrade"),
        (lambda path: edit(path, "DELETE FROM model"), "one", "ab", "damaged"),
        (lambda path: edit(path, "UPDATE answers SET label = '1'"), "one", "ab", "checksum"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "one", "ab", "is damaged"),
        (lambda path: path.write_text("ab\nba\n"), "one", "ab", "not a cache"),
        (other_database, "one", "ab", "not a cache"),
    ],
)
def test_a_refused_file_is_left_whole(path, change, name, alphabet, message):
    if change:
        change(path)
    before = files(path.parent)
    with pytest.raises(ExtractionError, match=message):
        opened(path, name, alphabet)
    assert files(path.parent) == before


def damaged_copies(whole, flips):
    for start in range(0, len(whole), 512):
        yield whole[:start] + bytes(512) + whole[start + 512 :]
    for place in np.random.default_rng(0).integers(len(whole), size=flips).tolist():
        yield whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]


@pytest.mark.parametrize("version", [1, 2])
def test_a_damaged_file_is_refused_or_gives_the_same_answers(tmp_path, version):
    path, codes = Path(shutil.copy(FIRST_FORMAT, tmp_path)), CODES[:511]
    with opened(path, "no 000", "01") as cache:
        stored = cache.lookup(codes)
        if version == 2:
            cache.settle(codes, [stored.get(code, 1) for code in codes], pytest.fail)
            assert stored.items() < cache.lookup(codes).items()
            stored = cache.lookup(codes)
    refusals = Counter()
    for data in damaged_copies(path.read_bytes(), flips=150 * (version == 2)):
        path.write_bytes(data)
        try:
            with opened(path, "no 000", "01") as cache:
                assert cache.lookup(codes) == stored
        except ExtractionError as error:
            refusals["damaged" in str(error)] += 1
    assert refusals[True] > 5 + 10 * refusals[False]


def test_a_path_that_cannot_be_a_cache_is_explained(path):
    for place, message in (path.parent, "not a file"), (path / "a", "Cannot use"), (True, "a path"):
        with pytest.raises(ExtractionError, match=message):
            opened(place)
