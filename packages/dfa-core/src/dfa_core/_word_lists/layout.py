"""What the caller says about a table, and how messages ask for what was left unsaid."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from .._errors import AutomatonError, brief

Row: TypeAlias = tuple[int, list[str]]  # the line's number, and its cells

SAY_HEADER = "Say which with header=True or header=False (--header or --no-header)."
SAY_COLUMNS = (
    "Give word_column and label_column (--word-column and --label-column), each as a name or a "
    "number from 1; label_column=False (--label-column none) reads no labels."
)


@dataclass(frozen=True)
class Layout:
    """None leaves a choice to the reader."""

    word_column: str | int | None = None
    label_column: str | int | Literal[False] | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.header, bool | None):
            raise AutomatonError(f"header must be True, False or None, not {brief(self.header)}.")
        if self.word_column is False:
            raise AutomatonError("word_column must be a name or a number from 1, not False.")
        for column in self.columns:
            if not isinstance(column, str) and (type(column) is not int or column < 1):
                raise AutomatonError(f"{brief(column)} is no column. {SAY_COLUMNS}")

    @property
    def columns(self) -> list[str | int]:
        """The columns that were given."""
        given = self.word_column, self.label_column
        return [column for column in given if column is not None and column is not False]

    @property
    def names(self) -> list[str]:
        return [plain_name(column) for column in self.columns if isinstance(column, str)]


def plain_name(cell: str) -> str:
    return cell.strip().strip("#*:").strip().lower()
