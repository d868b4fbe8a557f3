"""What the command shows: an example and progress on stderr, then the result on stdout."""

import io
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from rich import progress as bars
from rich.console import Console

from .._base.protocols import Label, Word
from .._course.page import Rates, summary_of
from .._course.wording import counted, percent, shown, spell
from .._teacher.budget import Progress

_SECONDS_BETWEEN_LINES = 5.0
_MOST_LISTED = 12


def plain_console(*, stderr: bool) -> Console:
    """A console on which users' symbols and labels stay text, in any code page."""
    if isinstance(stream := sys.stderr if stderr else sys.stdout, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def show_words(
    console: Console, path: str, alphabet: Word, words: list[Word], labels: list[Label] | None
) -> None:
    """Show what a word file was taken to hold, so that a misreading is seen."""
    if not words:
        return
    first = spell(words[0][:20], alphabet) + " ..." * (len(words[0]) > 20)
    lines = [
        f"Read {counted(len(words), 'word')} from {path}. The first is {first}",
        f"  symbols: {_tally(Counter(chain.from_iterable(words)))}",
        f"  labels: {_tally(Counter(labels or ()))}",
    ]
    console.print(shown("\n".join(lines)))


def _tally(counts: Counter[Any]) -> str:
    listed = [f"{item!r} ({count:,})" for item, count in counts.most_common(_MOST_LISTED)]
    more = len(counts) - len(listed)
    return ", ".join(listed + [f"and {more:,} more"] * bool(more)) or "none"


def show_example(console: Console, model: Any, alphabet: Word, words: list[Word] | None) -> None:
    """Show one word as the model will get it, since a wrong separator raises no error."""
    typical = next((word for word in words or () if len(word) > 1), (alphabet * 3)[:4])[:8]
    describe = getattr(model, "describe", lambda word: f"the tuple {word}")
    console.print(f"Example: the word {spell(typical, alphabet)} reaches the model as ", end="")
    console.print(shown(describe(typical)))


@contextmanager
def progress_display(
    console: Console, seconds: float | None, queries: int | None
) -> Iterator[Callable[[Progress], None]]:
    """A live bar of the budget on a terminal; in a log, a line every few seconds."""
    text = bars.TextColumn("{task.description}", markup=False)
    live = console.is_interactive
    bar = bars.Progress(bars.BarColumn(16), text, console=console, transient=True, disable=not live)
    task = bar.add_task("starting", total=1 if seconds or queries else None)
    due = 0.0

    def show(now: Progress) -> None:
        nonlocal due
        line = f"{now.seconds:3.0f} s  {now.stage}: queries {now.queries:,}"
        if now.states is not None and now.validation is not None:
            line += f", states {now.states:,}, best validation {percent(now.validation)}"
        spent = max(
            now.seconds / seconds if seconds else 0, now.queries / queries if queries else 0
        )
        bar.update(task, description=line, completed=spent)
        if not live and now.seconds >= due:
            due = now.seconds + _SECONDS_BETWEEN_LINES
            console.print(line)

    with bar:
        yield show


def show_result(result: object, rates: Rates, closing: list[str]) -> None:
    """The report's main figures."""
    console, summary = plain_console(stderr=False), summary_of(result, rates)
    console.print(shown("\n".join(summary.headline)), style="bold")
    for rows in summary.tables:
        # Padded by hand, because a table that is fitted to a narrow terminal loses digits.
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        console.print()
        for number, (name, *cells) in enumerate(rows):
            line = "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
            console.print(shown(line), style=None if number else "bold")
    console.print()
    for line in summary.lines:
        console.print(shown(line))
    for warning in summary.warnings:
        console.print(shown(f"Warning: {warning}"), style="yellow")
    console.print(shown("\n".join(closing)))
