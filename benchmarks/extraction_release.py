"""`auto` beside lstar-extract 0.1.0, at equal queries. It needs the repository's git history."""

import importlib.util
import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import lstar_extract
from benchmarks.extraction_networks import Found, Race
from dfa_core import Label, Word

COMMIT = "fbf0d7e"
QUERIES = 150_000
CAPS = (30, 300, 1000)
_PACKAGE = "packages/lstar-extract/src/lstar_extract"


@contextmanager
def released() -> Iterator[ModuleType]:
    """Import the package as it was at `COMMIT`, under another name."""
    command = ["git", "archive", f"{COMMIT}:{_PACKAGE}"]
    archive = subprocess.check_output(command, cwd=Path(__file__).parents[1])
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        spec = importlib.util.spec_from_file_location("released", Path(folder, "__init__.py"))
        assert spec is not None and spec.loader is not None
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        yield module


def rows(race: Race, old: ModuleType) -> Iterator[list[str]]:
    answers: dict[Word, Label] = {}

    def remembering(words: list[Word]) -> list[Label]:
        """Nothing here is timed, so the network labels each word once for all runs."""
        if new := [word for word in words if word not in answers]:
            answers.update(zip(new, race.case.adapter(new), strict=True))
        return [answers[word] for word in words]

    for cap in CAPS:
        found = []
        for package in old, lstar_extract:
            result, asked = race.extract(
                package, remembering, max_states=cap, max_queries=QUERIES, time_limit=None
            )
            found += [Found(result.frontier[-1].automaton, asked), Found(result.automaton, asked)]
        old_best, old_choice, best, choice = race.scores(*found)
        cells = [f"{s.errors:,} ({s.states:,})" for s in (old_best, best, old_choice, choice)]
        change = f"{best.errors / old_best.errors - 1:+.0%}"
        yield [
            race.case.name,
            f"{cap:,}",
            f"{best.fidelity.count:,}",
            *cells[:2],
            change,
            *cells[2:],
        ]
