"""Consoles and tables on which users' text stays text."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from dfa_experiments._base.printing import PlainConsole

_LOG_WIDTH = 200


def console(*, stderr: bool = False) -> Console:
    made = PlainConsole(stderr=stderr)
    if not made.is_terminal:
        made.width = _LOG_WIDTH
    return made


def print_table(out: Console, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*row)
    if out.is_terminal:
        out.print(table)
        return
    with out.capture() as captured:
        out.print(table)
    out.print("\n".join(map(str.rstrip, captured.get().splitlines())), soft_wrap=True)
