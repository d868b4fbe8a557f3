"""The GPU check's kernel parity: every compiled variant, then the benchmark's own shapes."""

import itertools
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from benchmarks.gpu_report import Report
from seq_models._ops import adamw, attention, graphs, recurrence, selection, standardize
from seq_models._ops.parity import Operator, forward_and_backward, normal, relative_error
from seq_models._ops.recurrence.tiling import WIDTHS
from seq_models._ops.selection import KERNEL_DTYPES, Variant


class Case(NamedTuple):
    operator: str
    kind: str
    variant: Variant
    backends: dict[str, Operator]
    reference: Operator
    arguments: tuple[Any, ...]


def dtypes(report: Report) -> tuple[torch.dtype, ...]:
    return (torch.float32,) if report.small else KERNEL_DTYPES  # the interpreter has no bf16


def _limit(name: str, variant: Variant) -> float:
    """Our float32 kernels are held to float32. cuDNN uses TF32."""
    return (
        1e-4 if name.startswith("triton") and variant.dtype == torch.float32 else variant.tolerance
    )


def label(operator: ModuleType, variant: Variant) -> str:
    name = {1: "rnn", 3: "gru", 4: "lstm"}.get(variant.gates, operator.__name__.split(".")[-2])
    sizes = f"{variant.width} in heads of {variant.size}" if variant.width else variant.size
    words = (name, sizes, "dropout" * variant.dropout, str(variant.dtype).split(".")[1])
    return " ".join(str(word) for word in words if word)


def parity(report: Report, operator: ModuleType, variants: Iterable[Variant], **small: int) -> None:
    report.table(
        "The largest relative error of an output or gradient, against the reference on the CPU.",
        *("operator", "backend", "error"),
    )
    for variant in variants:
        for name, backend in operator.backends(variant).items():
            with report.row(label(operator, variant), name) as row:
                error = operator.error(backend, variant, **(small if report.small else {}))
                row.add(f"{error:.1e}")
                row.require(error <= _limit(name, variant), "too far off")


def attention_parity(report: Report) -> None:
    every = itertools.product(dtypes(report), (8,) if report.small else (8, 16, 32), (False, True))
    variants = (Variant(report.device, dtype, size, dropout=drop) for dtype, size, drop in every)
    parity(report, attention, variants, length=5, queries=3)


def recurrence_parity(report: Report, gates: int) -> None:
    every = itertools.product(dtypes(report), (32,) if report.small else WIDTHS)
    variants = (Variant(report.device, dtype, size, gates) for dtype, size in every)
    parity(report, recurrence, variants, batch=2, steps=2)


def rnn_parity(report: Report) -> None:
    recurrence_parity(report, 1)


def lstm_parity(report: Report) -> None:
    recurrence_parity(report, 4)


def other_parity(report: Report) -> None:
    parity(report, adamw, [Variant(report.device, torch.float32)])
    every = itertools.product(dtypes(report), standardize.WIDTHS)
    parity(report, standardize, (Variant(report.device, dtype, size) for dtype, size in every))


class FullSize:
    """Random operands of the speed benchmark's shapes."""

    def __init__(self, report: Report, dtype: torch.dtype) -> None:
        sizes = (2, 1, 2, 1) if report.small else (18, 24, 767, 100)
        self.runs, self.batch, self.length, self.queries = sizes
        self.device, self.dtype = report.device, dtype
        self._generator = torch.Generator(self.device).manual_seed(0)
        scored = torch.arange(self.length - 2 * self.queries + 1, self.length, 2)
        self.scored = scored.to(self.device).repeat(self.runs, self.batch, 1)

    def draw(self, *shape: int) -> Tensor:
        values = torch.randn(self.runs, *shape, generator=self._generator, device=self.device)
        return values.to(self.dtype)

    def recurrence(self, gates: int, size: int) -> Case:
        shape = (self.runs, self.batch, self.length)
        tokens = torch.randint(13, shape, generator=self._generator, device=self.device)
        table = self.draw(13, (4 if gates > 1 else 1) * size)
        weight = self.draw(gates * size, size) / size**0.5 / 2
        hidden = self.draw(self.batch, size).tanh()
        arguments = (table, tokens, weight, hidden, hidden.float() if gates == 4 else None)
        variant = Variant(self.device, self.dtype, size, gates)
        backends = {n: recurrence.with_one_bias(b) for n, b in recurrence.backends(variant).items()}
        plain = recurrence.with_one_bias(recurrence._selector.reference)
        return Case(label(recurrence, variant), "table", variant, backends, plain, arguments)


def _default_cases(report: Report) -> Iterator[Case]:
    for dtype in reversed(dtypes(report)):
        full, heads = FullSize(report, dtype), Variant(report.device, dtype, 16)
        q, k, v = (full.draw(full.batch, full.length, 4, 16) for _ in range(3))
        for kind, queries, at in (
            ("all rows", q, None),
            ("scored rows", q[:, :, : full.queries], full.scored),
        ):
            ways = (attention.backends(heads), attention._selector.reference)
            yield Case(label(attention, heads), kind, heads, *ways, (queries, k, v, at, 1e4))
        for gates, size in ((4, 100),) if report.small else ((4, 256), (4, 64), (1, 128)):
            yield full.recurrence(gates, size)


def _last_run(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x
    return x[-1:].double() if x.is_floating_point() else x[-1:]


def cotangent(n: int, output: Tensor) -> Tensor:
    return normal(n, 1, *output.shape[1:]).bfloat16().to(output).expand_as(output)


def _milliseconds(report: Report, backend: Any, arguments: tuple[Any, ...]) -> str:
    if report.small:
        return "-"
    with graphs.rehearsal():
        return f"{1e3 * selection.seconds(backend, arguments, training=True):.2f}"


def at_full_size(report: Report, cases: Iterable[Case]) -> None:
    """A full chip shows races, which neither the interpreter nor a small launch can."""
    report.table(
        "18 runs of 24 x 767 tokens. The last run against the reference in float64; whether a "
        "second call gives the same bits; forward and backward replayed from a graph, best of 3.",
        *("operator", "input", "backend", "error", "repeats", "ms"),
    )
    for case in cases:
        last = [_last_run(x) for x in case.arguments]
        expected = forward_and_backward(case.reference, last, cotangent)
        for name, backend in case.backends.items():
            with report.row(case.operator, case.kind, name) as row:
                found, again = (
                    forward_and_backward(backend, case.arguments, cotangent) for _ in range(2)
                )
                error = relative_error([x[-1:] for x in found], expected)
                repeats = all(map(torch.equal, found, again))
                del found, again
                row.add(f"{error:.1e}", "yes" if repeats else "no")
                row.require(error <= _limit(name, case.variant), "too far off")
                row.require(repeats or not name.startswith("triton"), "a race")
                row.add(_milliseconds(report, backend, case.arguments))


def full_size(report: Report) -> None:
    at_full_size(report, _default_cases(report))
