"""The folder of results. The result goes first and the pictures last, so they cannot lose it."""

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from dfa_core import (
    AutomatonError,
    GraphvizUnavailable,
    MemoryAutomaton,
    atomic_write,
    can_draw,
    draw,
    load,
    save,
)

from .._audit.verdict import Verdict
from .._base.errors import ExtractionError
from .._course.page import Rates, render_report
from .._course.result import FILE_NAME, check_replaceable, load_result
from .._probabilistic import report as probabilistic
from .._regular.explanation import draw_result, drawn_entry
from .._regular.result import Result

_FIRST = (FILE_NAME, "automaton.json")
_EXPLAINED = ("explained.svg", "explained.tex")
_PICTURES = ("automaton.svg", "smaller.svg", "memory.svg", *_EXPLAINED)
_LATER = ("automaton.dot", "report.html", "smaller.json", "memory.json", *_PICTURES)
_ELSEWHERE = "Choose another folder with --out."


def check_folder(folder: Path, inputs: Mapping[str, str | None]) -> None:
    """Fail now, not after the extraction, if the results cannot go there or would replace a file.

    `inputs` holds the paths that the command reads, by their options' names.
    """
    outputs = {(folder / name).resolve() for name in (*_FIRST, *_LATER)}
    for option, text in inputs.items():
        with suppress(OSError, RuntimeError):  # a regex is no valid path
            if text is not None and Path(text).expanduser().resolve() in outputs:
                flag = f"--{option.replace('_', '-')}"
                raise ExtractionError(f"The results would replace {flag} {text}. {_ELSEWHERE}")
    try:
        with tempfile.TemporaryFile(dir=next(p for p in (folder, *folder.parents) if p.exists())):
            check_replaceable(folder)
        stranger = _stranger(folder)
    except OSError as error:
        raise ExtractionError(
            f"Cannot write to {folder}: {error.strerror}. {_ELSEWHERE}"
        ) from error
    if inputs["verify"] is not None and (folder / "automaton.json").exists():
        raise ExtractionError(f"{folder} holds an extraction, which would be lost. {_ELSEWHERE}")
    if stranger:
        raise ExtractionError(
            f"{folder / stranger} is not from an extraction, and would be lost. {_ELSEWHERE}"
        )


def _stranger(folder: Path) -> str | None:
    """A file with the name of an output that the command did not write."""
    taken = [name for name in (*_FIRST, *_LATER) if (folder / name).exists()]
    if "report.html" in taken and b'class="lx-report"' not in (folder / "report.html").read_bytes():
        return "report.html"
    if "automaton.json" not in taken:
        own = (FILE_NAME, "report.html") if FILE_NAME in taken else ()  # those of a verdict
        return next((name for name in taken if name not in own), None)
    try:
        ours = load(folder / "automaton.json") == load_result(folder).automaton
    except (AutomatonError, ExtractionError, AttributeError):  # damaged, missing or a verdict
        ours = "report.html" in taken
    return None if ours else "automaton.json"


def folder_after_failure(folder: Path, inputs: Mapping[str, str | None]) -> Path:
    """Where the result of a failed run goes: not in the place of an earlier one."""
    if not any((folder / name).exists() for name in _FIRST):
        return folder
    check_folder(folder / "failed", inputs)
    return folder / "failed"


def write_outputs(folder: Path, result: Any, facts: Mapping[str, str], rates: Rates) -> list[str]:
    """Write the files in place of all those of an earlier extraction, and say what was written."""
    lines, verdict = [], isinstance(result, Verdict)
    try:
        result.save(folder)
        if not verdict:
            save(result.automaton, folder / "automaton.json")
        for name in _LATER:  # what is there describes another automaton
            (folder / name).unlink(missing_ok=True)
        title = f"The {'errors' if verdict else 'automaton'} of {facts['Model']}"
        page = render_report(result, title=title, facts=facts, rates=rates, page=True)
        with atomic_write(folder / "report.html") as file:
            file.write(page.encode(errors="backslashreplace"))
        lines += [] if verdict else _write_automata(folder, result)
    except GraphvizUnavailable as error:
        lines.append(str(error))
    except OSError as error:
        raise ExtractionError(f"Cannot write the results to {folder}: {error}.") from error
    written = (str(folder / name) for name in (*_FIRST, *_LATER) if (folder / name).exists())
    return [*lines, f"Wrote {', '.join(written)}"]


def _write_automata(folder: Path, result: Any) -> list[str]:
    has_labels, automaton = isinstance(result, Result), result.automaton
    entry = drawn_entry(result) if has_labels else probabilistic.drawn_entry(result)
    if isinstance(automaton, MemoryAutomaton):
        entry = None
    else:
        save(automaton, folder / "automaton.dot")
    others = {
        "smaller": entry.automaton if entry and entry.automaton != automaton else None,
        "memory": result.memory.automaton if has_labels and result.memory else None,
    }
    for suffix, write in ("json", save), ("svg", partial(draw, hide_dead=not has_labels)):
        for name, other in others.items():
            if other is not None:
                write(other, folder / f"{name}.{suffix}")
    for name in _EXPLAINED if has_labels and entry else ():
        draw_result(result, folder / name)
    if not (can_draw(automaton) if has_labels else others["smaller"] is None):
        return ["The automaton is too large to draw, so there is no automaton.svg."]
    draw(automaton, folder / "automaton.svg", hide_dead=not has_labels)
    return []
