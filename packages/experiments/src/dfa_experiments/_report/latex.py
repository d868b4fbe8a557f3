"""Tables as LaTeX, for a paper to `\\input`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pylatexenc.latexencode import unicode_to_latex

from dfa_core import atomic_write
from dfa_experiments._report.names import file_stem
from dfa_experiments._report.tables import TextTable

_MARK = b"% Written by dfa-experiments, and replaced while this line stands. It needs booktabs.\n"


def write_tables(tables: Sequence[TextTable], folder: Path) -> list[str]:
    """Returns the files' names. A file that the user has taken over is left as it is."""
    stems: list[str] = []
    for table in tables:
        stems.append(file_stem(table.title, "table", stems))
        path = folder / f"{stems[-1]}.tex"
        old = path.read_bytes() if path.exists() else b""
        if _MARK.startswith(old[: len(_MARK)].rstrip(b"\0")):  # or what a power cut left of it
            folder.mkdir(exist_ok=True)
            with atomic_write(path) as file:
                file.write(_MARK + _tabular(table).encode())
    return [f"{stem}.tex" for stem in stems]


def _tabular(table: TextTable) -> str:
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", _row(table.header), r"\midrule"]
    return "\n".join([*lines, *map(_row, table.rows), r"\bottomrule", r"\end{tabular}", ""])


def _row(cells: Iterable[str]) -> str:
    """The braces keep a leading [ or * from being read as an option of the line before."""
    texts = (unicode_to_latex(" ".join(cell.split()), unknown_char_warning=False) for cell in cells)
    return " & ".join(f"{{{t}}}" if t.startswith(("[", "*", "(")) else t for t in texts) + r" \\"
