"""The folder of results. The automaton goes first, so that no later failure can lose it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from dfa_core import atomic_write, can_draw, save

from .._base.errors import ExtractionError
from .._base.fidelity import Fidelity
from .._results.report import render_report
from .._results.report.account import drawn_entry
from .._results.result import Result

_AFTER_JSON = ("automaton.dot", "report.html", "automaton.svg", "smaller.json", "smaller.svg")


def check_folder(folder: Path) -> None:
    """Fail now, not after the extraction, if the results cannot go there."""
    try:
        with tempfile.TemporaryFile(dir=next(p for p in (folder, *folder.parents) if p.exists())):
            pass
    except OSError as error:
        raise ExtractionError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder with --out."
        ) from error
    taken = [name for name in _AFTER_JSON if (folder / name).exists()]
    if taken and not (folder / "automaton.json").exists():
        raise ExtractionError(
            f"{folder} holds a {taken[0]} that is not from an extraction and would be lost. "
            "Choose another folder with --out."
        )


def write_outputs(
    folder: Path,
    result: Result,
    model: str,
    facts: Mapping[str, str],
    rates: Mapping[str, Fidelity],
) -> list[Path]:
    """Write the files, in place of all those of an earlier extraction, and return their paths."""
    automaton, drawn = result.automaton, drawn_entry(result)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        save(automaton, folder / "automaton.json")
        for name in _AFTER_JSON:  # what is there describes another automaton
            (folder / name).unlink(missing_ok=True)
        save(automaton, folder / "automaton.dot")
        title = f"The automaton of {model}"
        page = render_report(result, title=title, facts=facts, rates=rates, page=True)
        with atomic_write(folder / "report.html") as file:
            file.write(page.encode(errors="backslashreplace"))
        if drawn and drawn.automaton != automaton:
            save(drawn.automaton, folder / "smaller.json")
            save(drawn.automaton, folder / "smaller.svg")
        if can_draw(automaton):  # last, as a few hundred states take Graphviz some seconds
            save(automaton, folder / "automaton.svg")
    except OSError as error:
        raise ExtractionError(f"Cannot write the results to {folder}: {error}.") from error
    return [folder / name for name in ("automaton.json", *_AFTER_JSON) if (folder / name).exists()]
