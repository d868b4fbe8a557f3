"""The folder of results. The result goes first and the pictures last, so they cannot lose it."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dfa_core import (
    Automaton,
    GraphvizUnavailable,
    ProbabilisticAutomaton,
    atomic_write,
    can_draw,
    save,
)

from .._base.errors import ExtractionError
from .._course.fidelity import Fidelity
from .._course.page import render_report
from .._course.result import FILE_NAME, check_replaceable
from .._probabilistic.result import ProbabilisticResult
from .._regular.explanation import draw_result, drawn_entry
from .._regular.result import Result

_FIRST = (FILE_NAME, "automaton.json")
_EXPLAINED = ("explained.svg", "explained.tex")
_LATER = (
    "automaton.dot",
    "report.html",
    "automaton.svg",
    "smaller.json",
    "smaller.svg",
    *_EXPLAINED,
)


@dataclass(frozen=True)
class Written:
    """The files, and why a picture is not among them."""

    files: list[Path]
    missing: str | None


def check_folder(folder: Path) -> None:
    """Fail now, not after the extraction, if the results cannot go there."""
    try:
        with tempfile.TemporaryFile(dir=next(p for p in (folder, *folder.parents) if p.exists())):
            check_replaceable(folder)
    except OSError as error:
        raise ExtractionError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder with --out."
        ) from error
    taken = [name for name in _LATER if (folder / name).exists()]
    if taken and not (folder / "automaton.json").exists():
        raise ExtractionError(
            f"{folder} holds a {taken[0]} that is not from an extraction and would be lost. "
            "Choose another folder with --out."
        )


def folder_after_failure(folder: Path) -> Path:
    """Where the result of a failed run goes: not in the place of an earlier one."""
    if not any((folder / name).exists() for name in _FIRST):
        return folder
    check_folder(folder / "failed")
    return folder / "failed"


def write_outputs(
    folder: Path, result: Result, facts: Mapping[str, str], rates: Mapping[str, Fidelity]
) -> Written:
    """Write the files, in place of all those of an earlier extraction."""
    drawn = entry.automaton if (entry := drawn_entry(result)) else None
    write_files(folder, result, drawn, facts, rates)
    return written(folder, _draw(folder, result, drawn))


def write_files(
    folder: Path,
    result: Result | ProbabilisticResult,
    drawn: Automaton | ProbabilisticAutomaton | None,
    facts: Mapping[str, str],
    rates: Mapping[str, Fidelity],
) -> None:
    """Write all but the pictures, and remove those of an earlier extraction."""
    automaton = result.automaton
    try:
        result.save(folder)
        save(automaton, folder / "automaton.json")
        for name in _LATER:  # what is there describes another automaton
            (folder / name).unlink(missing_ok=True)
        save(automaton, folder / "automaton.dot")
        if drawn is not None and drawn != automaton:
            save(drawn, folder / "smaller.json")
        title = f"The automaton of {facts['Model']}"
        page = render_report(result, title=title, facts=facts, rates=rates, page=True)
        with atomic_write(folder / "report.html") as file:
            file.write(page.encode(errors="backslashreplace"))
    except OSError as error:
        raise ExtractionError(f"Cannot write the results to {folder}: {error}.") from error


def written(folder: Path, missing: str | None) -> Written:
    """The files of an extraction that the folder now holds."""
    return Written([p for name in (*_FIRST, *_LATER) if (p := folder / name).exists()], missing)


def _draw(folder: Path, result: Result, legible: Automaton | None) -> str | None:
    """Draw what can be drawn, and say why anything was not."""
    try:
        if legible is not None:
            for name in _EXPLAINED:
                draw_result(result, folder / name, automaton=legible)
            if legible != result.automaton:
                save(legible, folder / "smaller.svg")
        if not can_draw(result.automaton):
            return "The automaton is too large to draw, so there is no automaton.svg."
        save(result.automaton, folder / "automaton.svg")
    except GraphvizUnavailable as error:
        return str(error)
    return None
