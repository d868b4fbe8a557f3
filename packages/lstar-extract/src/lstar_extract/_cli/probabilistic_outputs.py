"""What the command writes and prints for a probabilistic automaton."""

from collections.abc import Mapping
from pathlib import Path

from dfa_core import GraphvizUnavailable, draw

from .._probabilistic.report import drawn_entry
from .._probabilistic.result import ProbabilisticResult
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
