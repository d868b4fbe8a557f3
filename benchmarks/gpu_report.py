"""The Markdown that a part of the GPU check prints, one row at a time."""

import importlib.metadata
import platform
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch


class Row:
    """The cells of one row. It passes unless a requirement fails or its code raises."""

    def __init__(self, labels: tuple[object, ...]) -> None:
        self.cells = list(labels)
        self.problems: list[str] = []

    def add(self, *cells: object) -> None:
        self.cells += cells

    def require(self, holds: bool, problem: str) -> None:
        if not holds:
            self.problems.append(problem)


class Report:
    """A row that fails says so and the others go on. With `small`, all runs on the CPU."""

    def __init__(self, *, small: bool) -> None:
        if not small and not torch.cuda.is_available():
            raise SystemExit("torch sees no GPU. --small tries this script on the CPU.")
        self.small, self.failed = small, False
        self.device = torch.device("cpu" if small else "cuda:0")
        self._columns = 0
        machine = "The CPU at toy sizes: no measurement" if small else torch.cuda.get_device_name()
        triton = next((d.version for d in importlib.metadata.distributions(name="triton")), None)
        print(
            f"{machine}. Python {platform.python_version()}, torch {torch.__version__}, "
            f"Triton {triton}."
        )

    def table(self, method: str, *columns: str) -> None:
        self._columns = len(columns)
        print(f"\n{method}\n\n| {' | '.join(columns)} | result |\n{'|---' * (len(columns) + 1)}|")

    @contextmanager
    def row(self, *labels: object) -> Iterator[Row]:
        """Printed as the block ends. A fallback's warning fails the row, which still goes on."""
        row, details = Row(labels), ""
        with warnings.catch_warnings(record=True) as caught:
            try:
                yield row
            except Exception as error:
                row.problems.append(type(error).__name__)
                details = traceback.format_exc(limit=-6)
        for warning in caught:
            details += f"{warning.category.__name__}: {warning.message}\n"
            ours = warning.category is RuntimeWarning and "seq_models" in warning.filename
            row.require(not ours or self.small, "a fallback")
        self.failed |= bool(row.problems)
        result = f"FAILED: {', '.join(row.problems)}" if row.problems else "ok"
        cells = [*row.cells, *[""] * (self._columns - len(row.cells)), result]
        print(f"| {' | '.join(map(str, cells))} |\n{details[-3000:]}", end="")

    def synchronize(self) -> None:
        if not self.small:
            torch.cuda.synchronize()
