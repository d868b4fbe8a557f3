"""Runs the command as a user would, and reads what it leaves."""

import csv
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from click.testing import CliRunner

from dfa_experiments._base.contents import known_as
from dfa_experiments._base.records import Timing
from dfa_experiments._cli.command import main
from dfa_experiments._execution.messages import Assignment
from dfa_experiments._execution.stages import Training, measure_runs

COMMAND = [sys.executable, "-m", "dfa_experiments"]
TOY = "toy.py:study"
TINY = ["task=3S3A", "train_samples=48", "validation_samples=24", "test_samples=24"]
SMALL = "per_length=40", "epochs=1", "words_per_epoch=640", "surrogate_epochs=2", "max_queries=4000"


def experiments(*arguments, code=0):
    """In this process, which saves its imports. The workers are real processes all the same."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def in_this_process(groups, folder, *_):
    """Stands in for `run_in_workers`, so that a test's patches reach the work."""
    for index, group in groups.items():
        with known_as(group.known):
            training = Assignment(index, group, "training")
            Training(training, folder, "cpu", lambda _: None).run(lambda *_: None)
            left = [run for run in group.runs if not folder.has_result(run.entry.id)]
            measuring = Assignment(index, group, "measuring").of(left)
            measure_runs(measuring, folder, "cpu", lambda *_: None)
    return Timing(seconds=0, phases={}, measuring_beside=0)


@contextmanager
def started(*arguments, **options):
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def rows(folder="out"):
    with Path(folder, "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def values(folder="out"):
    return {(row["run"], row["metric"]): row["value"] for row in rows(folder)}


def metric(name, folder="out"):
    return [float(row["value"] or "nan") for row in rows(folder) if row["metric"] == name]


def calls():
    """(x, seed, process, threads) of each measurement that the toy study has begun."""
    path = Path("calls.txt")
    return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []


def files(folder):
    """The bytes of every file under the folder, by its path from there."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
