"""The model's answers in an SQLite file, kept across calls and crashes.

Each batch is one synced transaction. The journal is SQLite's default one and not a write-ahead
log, which would not work on the network file systems of clusters. Only SQLite opens the file: on
POSIX, closing any other handle of it would drop all the locks of this process.
"""

import json
import os
import sqlite3
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from .._base.codes import Code, Codec
from .._base.errors import CacheRefused, ExtractionError
from .._base.protocols import Fingerprint

_VERSION = 2  # version 1 has no checksum, and gains one when it is first written to
_MADE_BY = {b"L*ex": "extract", b"L*pr": "extract_probabilistic"}
_PROBES = 48
_WORDS_PER_SELECT = 900  # old builds of SQLite take 999 parameters
_LOCK_SECONDS = 60.0
_NOT_DAMAGE = ("READONLY", "FULL", "IOERR", "CANTOPEN", "BUSY", "LOCKED", "PERM")
_ELSEWHERE = "Give the cache another path."
# A word is its code in UTF-8. The column `label` holds an answer of either kind.
_SCHEMA = (
    "PRAGMA user_version = 1",
    "CREATE TABLE model (alphabet TEXT NOT NULL, fingerprint TEXT NOT NULL)",
    "CREATE TABLE answers (word BLOB PRIMARY KEY, length INTEGER NOT NULL, label TEXT NOT NULL)"
    " WITHOUT ROWID",
)
_ROWS = "SELECT word, length, label FROM answers"


class AnswerFormat(Protocol):
    """How a kind of answer is written and compared. `mark` is the file's application id."""

    mark: bytes
    noun: str

    def text(self, answer: Any) -> str: ...

    def answer(self, text: str) -> Any: ...

    def same(self, one: Any, other: Any) -> bool: ...

    def shown(self, answer: Any) -> str: ...


class AnswerCache:
    """One model's answers over one alphabet, in any order of its symbols.

    It answers the words that it is asked, and never lists them for learning. Opening it reads
    every row once. It raises `CacheRefused` for a file that is no cache, is damaged or newer, or
    belongs to another model or alphabet.

    Attributes:
        vouched: Whether the file bears the name that the user gave this model.
        probes: A few stored words of at most `longest` symbols, to ask the model again.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        fingerprint: Fingerprint | None,
        codec: Codec,
        answers: AnswerFormat,
        longest: int | None = None,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ExtractionError(f"cache must be a path such as 'answers.db', not {path!r:.80}.")
        self._path, self._codec, self._format = Path(path).expanduser(), codec, answers
        self._fingerprint, self._unnamed = fingerprint, getattr(fingerprint, "digest", None)
        with self._explaining():
            self._refuse_other_files()
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path.absolute(), timeout=_LOCK_SECONDS)
            try:
                self._create_if_empty()
                with self._database:
                    self._database.execute("BEGIN")
                    self._read_model()
                    self._read_answers(longest)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._database.close()

    def lookup(self, codes: Sequence[Code]) -> dict[Code, Any]:
        """Return the stored answers of `codes`, in their order.

        Unless the cache is vouched for, those that came after it was opened do not count: no
        probe has covered them, and another function may be filling the same file.
        """
        with self._explaining():
            rows = self._rows(codes)
            if not self.vouched:
                sums = np.fromiter(map(_checksum, rows.values()), np.uint32, len(rows))
                old = self._opened.searchsorted(sums) < self._opened.searchsorted(sums, "right")
                rows = {code: row for (code, row), ok in zip(rows.items(), old, strict=True) if ok}
            return {code: self._format.answer(row[2]) for code, row in rows.items()}

    def settle(
        self, codes: Sequence[Code], answers: Sequence[Any], ask: Callable[[Code], Any]
    ) -> list[Any]:
        """Put the live model's new answers on disk, and return the answers that stand.

        A score near a threshold moves with the shape of its batch, so a word that is stored with
        another answer is put to `ask` alone. If the model then agrees, the stored answer stands.
        If not, the cache is refused, and nothing of this batch is written.
        """
        given, form = dict(zip(codes, answers, strict=True)), self._format
        while True:
            with self._explaining(), self._database:
                if len(rows := self._rows(codes)) < len(given):
                    self._begin_writing()
                    rows = self._rows(codes)  # another process may have been quicker
                stored = {code: form.answer(row[2]) for code, row in rows.items()}
                doubted = [code for code in stored if not form.same(given[code], stored[code])]
                if not doubted:
                    self._insert({c: answer for c, answer in given.items() if c not in stored})
                    return [stored.get(code, given[code]) for code in codes]
                self._database.rollback()
            for code in sorted(doubted, key=len):
                given[code] = ask(code)
                if not form.same(given[code], stored[code]):
                    raise CacheRefused(
                        f"The cache {self._path} belongs to another model: it has the {form.noun} "
                        f"{form.shown(stored[code])} for {self._codec.decode([code])[0]!r}, and "
                        f"this model, asked twice, gives {form.shown(given[code])}. {_ELSEWHERE}"
                    )

    def adopt(self) -> None:
        """Give an unnamed cache this model's name, if it has one."""
        if not self.vouched and self._fingerprint != self._unnamed:
            with self._explaining(), self._database:
                self._begin_writing()
                name = json.dumps(self._fingerprint)
                self._database.execute("UPDATE model SET fingerprint = ?", [name])

    def _rows(self, codes: Sequence[Code]) -> dict[Code, Any]:
        keys, found = list(map(self._key, codes)), {}
        for start in range(0, len(keys), _WORDS_PER_SELECT):
            some = keys[start : start + _WORDS_PER_SELECT]
            query = f"{_ROWS} WHERE word IN ({','.join('?' * len(some))})"
            found.update({row[0]: row for row in self._database.execute(query, some)})
        return {code: found[key] for code, key in zip(codes, keys, strict=True) if key in found}

    def _key(self, code: Code) -> bytes:
        return code.translate(self._to_file).encode(errors="surrogatepass")

    def _insert(self, answers: Mapping[Code, Any]) -> None:
        if rows := [(self._key(c), len(c), self._format.text(a)) for c, a in answers.items()]:
            self._database.executemany("INSERT INTO answers VALUES (?, ?, ?)", rows)
            added = sum(map(_checksum, rows))
            self._database.execute("UPDATE model SET checksum = checksum + ?", [added])

    def _begin_writing(self) -> None:
        self._database.execute("BEGIN IMMEDIATE")
        self._owner()  # another name may have adopted the file meanwhile
        if self._value("PRAGMA user_version") == 1:
            total = sum(map(_checksum, self._database.execute(_ROWS)))
            self._database.execute(f"ALTER TABLE model ADD checksum INTEGER DEFAULT {total}")
            self._database.execute(f"PRAGMA user_version = {_VERSION}")

    def _value(self, query: str) -> Any:
        ((value,),) = self._database.execute(query)
        return value

    def _refuse_other_files(self) -> None:
        if self._path.exists() and not self._path.is_file():
            raise ExtractionError(
                f"The cache {self._path} is not a file. Give a path such as "
                f"{self._path / 'answers.db'}."
            )
        if not self._path.exists() or not self._path.stat().st_size:
            return
        # Opened in any other way, somebody's database might have its journal replayed.
        address = f"{self._path.absolute().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as file:
            try:
                file.execute("PRAGMA writable_schema = ON")  # to read a half-written file too
                mark = file.execute("PRAGMA application_id").fetchone()[0].to_bytes(4, signed=True)
            except sqlite3.DatabaseError:
                mark = b""
        if mark not in _MADE_BY:
            raise CacheRefused(
                f"{self._path} is not a cache of lstar-extract, or its header is damaged. "
                f"{_ELSEWHERE}"
            )
        if mark != self._format.mark:
            raise CacheRefused(
                f"The cache {self._path} was made by {_MADE_BY[mark]}, and "
                f"{_MADE_BY[self._format.mark]} needs another kind of answer. {_ELSEWHERE}"
            )

    def _create_if_empty(self) -> None:
        if self._value("PRAGMA user_version"):
            return
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            if not self._value("PRAGMA user_version"):  # another process may have been quicker
                marking = f"PRAGMA application_id = {int.from_bytes(self._format.mark)}"
                for statement in (marking, *_SCHEMA):
                    self._database.execute(statement)
                row = json.dumps(self._codec.alphabet), json.dumps(self._fingerprint)
                self._database.execute("INSERT INTO model VALUES (?, ?)", row)

    def _owner(self) -> str | None:
        owner: str | None = json.loads(self._value("SELECT fingerprint FROM model"))
        if owner not in (self._fingerprint, self._unnamed):
            theirs, ours = ("none" if f is None else repr(f) for f in (owner, self._fingerprint))
            raise CacheRefused(
                f"The cache {self._path} belongs to another model: its fingerprint is {theirs}, "
                f"and this model's is {ours}. A fingerprint is the name that you gave the model, "
                f"and a digest of an adapter's weights and settings. {_ELSEWHERE}"
            )
        return owner

    def _read_model(self) -> None:
        if (version := self._value("PRAGMA user_version")) not in (1, _VERSION):
            raise CacheRefused(
                f"The cache {self._path} has the format version {version}, but this lstar-extract "
                f"reads up to {_VERSION}. Upgrade lstar-extract, or give the cache another path."
            )
        if (fault := self._value("PRAGMA integrity_check(1)")) != "ok":
            raise ValueError(fault.splitlines()[-1])
        alphabet, codec = json.loads(self._value("SELECT alphabet FROM model")), self._codec
        if odd := sorted(set(alphabet) ^ set(codec.alphabet)):
            raise CacheRefused(
                f"The cache {self._path} belongs to another alphabet: only one of the two has the "
                f"symbol {odd[0]!r}. {_ELSEWHERE}"
            )
        letters = dict(zip(codec.alphabet, map(ord, codec.letters), strict=True))
        self._to_file = {letters[symbol]: index for index, symbol in enumerate(alphabet)}
        self.vouched = self._owner() != self._unnamed

    def _read_answers(self, longest: int | None) -> None:
        summed, sums = self._value("PRAGMA user_version") > 1, []
        by_label = defaultdict(list)
        for row in self._database.execute(f"{_ROWS} ORDER BY word"):
            word, length, text = row
            sums.append(_checksum(row))
            if not summed:
                self._format.answer(text)
            if longest is None or length <= longest:
                by_label[self._format.noun == "label" and text].append(word)
        if summed and sum(sums) != self._value("SELECT checksum FROM model"):
            raise ValueError("its answers do not match their checksum")
        self._opened = np.sort(np.array(sums, np.uint32))
        from_file = {index: letter for letter, index in self._to_file.items()}
        keys = _spread(list(by_label.values()))
        self.probes = [key.decode(errors="surrogatepass").translate(from_file) for key in keys]

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except ExtractionError:
            raise
        except (OSError, sqlite3.DatabaseError, ValueError, TypeError) as error:
            name = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
            if isinstance(error, OSError) or name.startswith(_NOT_DAMAGE):
                reason = getattr(error, "strerror", None) or error
                raise ExtractionError(
                    f"Cannot use the cache {self._path}: {reason}. Check that it can be written "
                    "and that the disk has room, or give another path."
                ) from error
            raise CacheRefused(
                f"The cache {self._path} is damaged: {error!s:.200}. Restore it from a copy, "
                "or give the cache another path."
            ) from error


def _checksum(row: Any) -> int:
    word, length, text = row
    if (type(word), type(length), type(text)) != (bytes, int, str):
        raise ValueError("a row has lost its word or its answer")
    return zlib.crc32(text.encode(), zlib.crc32(word, length))


def _spread(groups: list[list[bytes]]) -> list[bytes]:
    """Evenly spaced words of each label, from its first on, in equal shares as far as they go.

    Another model with the same commonest label would pass a uniform sample.
    """
    turns = (i for turn in range(_PROBES) for i, words in enumerate(groups) if turn < len(words))
    shares = Counter(islice(turns, _PROBES))
    return [groups[i][len(groups[i]) * k // n] for i, n in shares.items() for k in range(n)]
