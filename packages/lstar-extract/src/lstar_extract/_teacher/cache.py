"""The model's answers in an SQLite file, kept across calls and crashes.

Each batch is one synced transaction. The journal is SQLite's default one and not a write-ahead
log, which would not work on the network file systems of clusters.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from .._base.codes import Code, Codec
from .._base.errors import ExtractionError
from .answer_formats import AnswerFormat, Distributions, Labels
from .probes import lasting_mismatch, spread_over_labels

_VERSION = 1
_MADE_BY = {Labels.mark: "extract", Distributions.mark: "extract_probabilistic"}
_WORDS_PER_SELECT = 900  # old builds of SQLite take 999 parameters
_LOCK_SECONDS = 60.0
_ELSEWHERE = "The file was left as it is. Give the cache another path."
# A word is its code in UTF-8. The column `label` holds an answer of either kind.
_SCHEMA = (
    f"PRAGMA user_version = {_VERSION}",
    "CREATE TABLE model (alphabet TEXT NOT NULL, fingerprint TEXT NOT NULL)",
    "CREATE TABLE answers (word BLOB PRIMARY KEY, length INTEGER NOT NULL, label TEXT NOT NULL)"
    " WITHOUT ROWID",
)


class AnswerCache:
    """One model's answers over one alphabet, in any order of its symbols. A context manager.

    It answers the words that it is asked, and never lists them for learning.

    Raises:
        ExtractionError: The file is no cache, is damaged or newer, belongs to another model or
            alphabet, or cannot be read or written. A file that is refused is not changed.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        model: object,
        codec: Codec,
        answers: AnswerFormat | None = None,
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ExtractionError(f"cache must be a path such as 'answers.db', not {path!r:.80}.")
        self._path, self._codec = Path(path).expanduser(), codec
        self._format = answers or Labels()
        fingerprint = fingerprint_from(model)
        with self._explaining():
            self._refuse_other_files()
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path.absolute(), timeout=_LOCK_SECONDS)
            try:
                self._create_if_empty(fingerprint)
                stored = self._stored_alphabet(fingerprint)
            except BaseException:
                self._database.close()
                raise
        letters = dict(zip(codec.alphabet, map(ord, codec.letters), strict=True))
        self._from_file = {index: letters[symbol] for index, symbol in enumerate(stored)}
        self._to_file = {letter: index for index, letter in self._from_file.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def lookup(self, codes: Sequence[Code]) -> dict[Code, Any]:
        """Return the answers of those of `codes` that are stored, in the order of `codes`."""
        keys = list(map(self._key, codes))
        rows: dict[bytes, str] = {}
        with self._explaining():
            for start in range(0, len(keys), _WORDS_PER_SELECT):
                some = keys[start : start + _WORDS_PER_SELECT]
                query = (
                    f"SELECT word, label FROM answers WHERE word IN ({','.join('?' * len(some))})"
                )
                rows.update(self._database.execute(query, some))
            read = self._format.answer
            return {c: read(rows[key]) for c, key in zip(codes, keys, strict=True) if key in rows}

    def store(self, codes: Sequence[Code], answers: Sequence[Any]) -> None:
        """Put plain answers on disk before returning. A word's first answer stays."""
        texts = map(self._format.text, answers)
        rows = zip(map(self._key, codes), map(len, codes), texts, strict=True)
        with self._explaining(), self._database:
            self._database.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)", rows)

    def verify(self, ask: Callable[[list[Code]], Sequence[Any]], longest: int | None) -> None:
        """Ask the model a few stored words again, and refuse the cache if it answers otherwise.

        `ask` gets at most 64 words in all, none of more than `longest` symbols.
        """
        if mismatch := lasting_mismatch(self._probes(longest), ask, self._format.same):
            code, stored, given = mismatch[0], *map(self._format.shown, mismatch[1:])
            raise ExtractionError(
                f"The cache {self._path} belongs to another model: it has the "
                f"{self._format.noun} {stored} for {self._codec.decode([code])[0]!r}, and this "
                f"model, asked twice, gives {given}. {_ELSEWHERE}"
            )

    def _probes(self, longest: int | None) -> dict[Code, Any]:
        """Two passes over the file, in the order of the words, so the empty word is a probe."""
        fitting = "FROM answers WHERE :longest IS NULL OR length <= :longest"
        limit, group = {"longest": longest}, self._format.grouping
        with self._explaining():
            counts = self._database.execute(
                f"SELECT {group}, count(*) {fitting} GROUP BY 1 ORDER BY min(word)", limit
            ).fetchall()
            rows = self._database.execute(f"SELECT word, {group} {fitting} ORDER BY word", limit)
            keys = [key for key, _ in spread_over_labels(rows, dict(counts))]
            texts = [key.decode(errors="surrogatepass") for key in keys]
        return self.lookup([text.translate(self._from_file) for text in texts])

    def _key(self, code: Code) -> bytes:
        return code.translate(self._to_file).encode(errors="surrogatepass")

    def _refuse_other_files(self) -> None:
        """Read the header by hand: merely opening somebody's database may replay its journal."""
        if not self._path.exists():
            return
        if not self._path.is_file():
            raise ExtractionError(
                f"The cache {self._path} is not a file. Give a path such as "
                f"{self._path / 'answers.db'}."
            )
        with self._path.open("rb") as file:
            header = file.read(72)
        mark = header[68:]  # where SQLite keeps the application id
        if header and not (header.startswith(b"SQLite format 3") and mark in _MADE_BY):
            raise ExtractionError(f"{self._path} is not a cache of lstar-extract. {_ELSEWHERE}")
        if header and mark != self._format.mark:
            raise ExtractionError(
                f"The cache {self._path} was made by {_MADE_BY[mark]}, and "
                f"{_MADE_BY[self._format.mark]} needs another kind of answer. {_ELSEWHERE}"
            )

    def _create_if_empty(self, fingerprint: str | None) -> None:
        if self._version():
            return
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            if not self._version():  # another process may have been quicker
                marking = f"PRAGMA application_id = {int.from_bytes(self._format.mark)}"
                for statement in (marking, *_SCHEMA):
                    self._database.execute(statement)
                row = json.dumps(self._codec.alphabet), json.dumps(fingerprint)
                self._database.execute("INSERT INTO model VALUES (?, ?)", row)

    def _version(self) -> int:
        return int(self._database.execute("PRAGMA user_version").fetchone()[0])

    def _stored_alphabet(self, fingerprint: str | None) -> list[str]:
        """Return the symbols in the file's order, or raise if the cache is not this model's."""
        if (version := self._version()) != _VERSION:
            raise ExtractionError(
                f"The cache {self._path} has the format version {version}, but this lstar-extract "
                f"reads version {_VERSION}. Upgrade lstar-extract, or give the cache another path."
            )
        (row,) = self._database.execute("SELECT alphabet, fingerprint FROM model").fetchall()
        alphabet, owner = map(json.loads, row)
        if odd := sorted(set(alphabet) ^ set(self._codec.alphabet)):
            raise ExtractionError(
                f"The cache {self._path} belongs to another alphabet: only one of the two has the "
                f"symbol {odd[0]!r}. {_ELSEWHERE}"
            )
        if owner != fingerprint:
            theirs, ours = ("none" if f is None else repr(f) for f in (owner, fingerprint))
            raise ExtractionError(
                f"The cache {self._path} belongs to another model: its fingerprint is {theirs}, "
                f"and this model's is {ours}. A fingerprint is a FunctionModel's name, or stands "
                f"for an adapter's weights and settings. {_ELSEWHERE}"
            )
        return list(alphabet)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except ExtractionError:
            raise
        except (OSError, sqlite3.OperationalError) as error:
            raise ExtractionError(
                f"Cannot use the cache {self._path}: {getattr(error, 'strerror', None) or error}. "
                "Check that it can be written and that the disk has room, or give another path."
            ) from error
        except (sqlite3.DatabaseError, ValueError) as error:
            raise ExtractionError(
                f"The cache {self._path} is damaged: {error}. Restore it from a copy, or give the "
                "cache another path."
            ) from error


def fingerprint_from(model: object) -> str | None:
    """Return what the model's `fingerprint()` says, or None if it has no such method."""
    method = getattr(model, "fingerprint", None)
    fingerprint = method() if callable(method) else None
    if not isinstance(fingerprint, str | None):
        raise ExtractionError(
            f"The model's fingerprint() must return a str or None, not {fingerprint!r:.80}."
        )
    return fingerprint
