"""What the command writes and prints for a probabilistic automaton."""

from collections.abc import Mapping
from pathlib import Path

from dfa_core import GraphvizUnavailable, draw

from .._course.wording import distance_text, percent
from .._probabilistic.report import drawn_entry, scores_of, warnings_of
from .._probabilistic.result import ProbabilisticResult
from .display import plain_console, show_closing, show_opening
from .outputs import Written, write_files, written


def write_outputs(folder: Path, result: ProbabilisticResult, facts: Mapping[str, str]) -> Written:
    """Write the files, in place of all those of an earlier extraction."""
    drawn = drawn_entry(result).automaton
    write_files(folder, result, drawn, facts, {})
    is_chosen = drawn == result.automaton
    try:
        draw(drawn, folder / ("automaton.svg" if is_chosen else "smaller.svg"), hide_dead=True)
    except GraphvizUnavailable as error:
        return written(folder, str(error))
    too_large = "The automaton is too large to read, so smaller.svg shows one from the frontier."
    return written(folder, None if is_chosen else too_large)


def show_result(result: ProbabilisticResult, files: Written) -> None:
    """The report's main figures."""
    console, fidelity, scores = plain_console(stderr=False), result.fidelity, scores_of(result)
    show_opening(console, result, "probabilistic automaton")
    tables = {f"On all {fidelity.prefixes:,} test prefixes": scores}
    if fidelity.unseen:
        unseen = {name: score.unseen for name, score in scores.items() if score.unseen}
        tables[f"On the {fidelity.unseen.prefixes:,} unseen prefixes"] = unseen
    width = max(map(len, (*tables, *scores)))
    columns = "{:>7} {:>14} {:>8} {:>9}".format
    for heading, rows in tables.items():
        titles = columns("TVD", "95% interval", "KL", "Agreement")
        console.print(f"\n{heading:{width}} {titles}", style="bold")
        for name, f in rows.items():
            interval = "-".join(map(distance_text, f.tvd_interval))
            figures = distance_text(f.tvd), interval, distance_text(f.kl), percent(f.agreement)
            console.print(f"{name:{width}} {columns(*figures)}")
    lines = [f"Test words: {result.test_source}."]
    if result.outside:
        lines.append(f"Probability outside the alphabet, on average: {result.outside:.2%}.")
    show_closing(console, [*lines, *result.notes], warnings_of(result), files)
