"""Load, save and draw automata. The format follows the extension."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import get_args

from .._dfa import DFA
from .._errors import AutomatonError, brief
from .._memory.automaton import MemoryAutomaton
from .._moore import MooreMachine
from .._nfa import NFA
from .._pictures.options import Options
from .._pictures.render import PICTURE_FORMATS, render
from .._probabilistic.automaton import ProbabilisticAutomaton
from .._types import WordLike
from .atomic import atomic_write
from .att import read_att
from .dot_probabilistic import is_probabilistic_dot, read_probabilistic_dot, write_probabilistic_dot
from .dot_reader import read_dot
from .dot_stamped import write_dot, write_mealy_dot
from .jflap import read_jflap
from .json_format import Saved, from_json, parse_json, write_json
from .listing import Kind
from .text import naming, text_of


def _read_dot(text: str, kind: Kind | None) -> Saved:
    return read_probabilistic_dot(text) if is_probabilistic_dot(text) else read_dot(text, kind)


def _write_dot(automaton: Saved) -> str:
    if isinstance(automaton, ProbabilisticAutomaton):
        return write_probabilistic_dot(automaton)
    if isinstance(automaton, MemoryAutomaton):
        raise AutomatonError(f"Save a {type(automaton).__name__} as .json, or as a picture.")
    return write_dot(automaton)


_READERS: dict[str, Callable[[str, Kind | None], Saved]] = {
    ".json": lambda text, _: from_json(parse_json(text)),
    ".dot": _read_dot,
    ".gv": _read_dot,
    ".jff": read_jflap,
    ".att": read_att,
}
_WRITERS = {".json": write_json, ".dot": _write_dot, ".gv": _write_dot}


def load(path: str | os.PathLike[str], *, kind: Kind | None = None) -> Saved:
    """Read a `.json`, `.dot` or `.gv`, `.jff` or `.att` file.

    A partial automaton gets a dead state, a nondeterministic one is determinised, and a Mealy
    machine becomes a MooreMachine whose output is that of the last step (None for the empty word).
    The result is of another type only if `save` wrote one.

    Args:
        kind: "dfa" (for an NFA too), "moore" or "mealy". Another tool's file that seems to hold
            some other kind of machine is refused, unless you say here what it is. Its labels are
            then symbols whatever they look like, and marks that are not known are ignored.

    Raises:
        AutomatonError: The file is missing, malformed, ambiguous, of another kind or past a limit.
    """
    if kind not in (None, *get_args(Kind)):
        raise AutomatonError(f"kind must be one of {get_args(Kind)} or None, not {brief(kind)}.")
    with naming(path) as file:
        automaton = _READERS[_extension(file, _READERS, "read")](text_of(file), kind)
        if kind and not isinstance(automaton, DFA if kind == "dfa" else MooreMachine):
            raise AutomatonError(f"It holds a {type(automaton).__name__}, but kind is {kind!r}.")
        return automaton


def save(automaton: Saved | NFA, path: str | os.PathLike[str], *, mealy: bool = False) -> None:
    """Write `.json`, `.dot` or `.gv`, or a picture (see `draw`), atomically.

    `load` gives back an equal automaton. An NFA is stored determinised.

    Args:
        mealy: Write a DFA or Moore machine as the smallest Mealy machine, in the DOT that AALpy and
            LearnLib read. Its outputs are text, and it has none for the empty word.

    Raises:
        AutomatonError: The extension is unknown or the file cannot be written. An earlier file at
            the path stays whole.
    """
    if not isinstance(automaton, Saved | NFA):
        raise AutomatonError(f"save takes an automaton and then a path, not {brief(automaton)}.")
    with naming(path) as file:
        extension = _extension(file, [*_WRITERS, *PICTURE_FORMATS], "written")
        if mealy:
            if extension not in (".dot", ".gv") or not isinstance(automaton, DFA | MooreMachine):
                raise AutomatonError("mealy=True needs a DFA or a MooreMachine, and a .dot file.")
            data = write_mealy_dot(automaton).encode()
        elif extension in PICTURE_FORMATS:
            data = render(automaton, extension[1:], Options())
        else:
            stored = automaton.determinize() if isinstance(automaton, NFA) else automaton
            # A lone surrogate becomes \udXXX, which is also JSON's escape for it.
            data = _WRITERS[extension](stored).encode(errors="backslashreplace")
        with atomic_write(file) as stream:
            stream.write(data)


def draw(
    automaton: Saved | NFA,
    path: str | os.PathLike[str],
    *,
    hide_dead: bool = False,
    word: WordLike | None = None,
    marked: Iterable[tuple[int, str]] = (),
    captions: Mapping[int, str] | None = None,
    fills: Mapping[int, str] | None = None,
    legend: str = "",
) -> None:
    """Write a picture atomically: `.svg`, `.png`, `.pdf`, or TikZ as `.tex`.

    Options and errors: see `to_svg`.
    """
    with naming(path) as file:
        kind = _extension(file, PICTURE_FORMATS, "drawn")[1:]
        data = render(automaton, kind, Options(hide_dead, word, marked, captions, fills, legend))
        with atomic_write(file) as stream:
            stream.write(data)


def _extension(path: Path, known: Collection[str], verb: str) -> str:
    if path.suffix.lower() not in known:
        raise AutomatonError(
            f"Automata are {verb} as {', '.join(known)}, and the extension here is "
            f"{brief(path.suffix)}. Use one of those."
        )
    return path.suffix.lower()
