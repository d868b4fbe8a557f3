"""The GPU check's kernel parity: every compiled variant, then the benchmark's own shapes."""

import itertools
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from benchmarks.gpu_report import Report
from seq_models._ops import graphs, timing
from seq_models._ops.adamw import cuda as adamw
from seq_models._ops.attention import cuda as attention
from seq_models._ops.parity import forward_and_backward, normal, relative_error
from seq_models._ops.recurrence import cuda as recurrence
from seq_models._ops.recurrence.tiling import WIDTHS
from seq_models._ops.selection import KERNEL_DTYPES, Variant
from seq_models._ops.standardize import cuda as standardize

Case = tuple[ModuleType, Variant, str, tuple[Any, ...]]


def _dtypes(report: Report) -> tuple[torch.dtype, ...]:
    return (torch.float32,) if report.small else KERNEL_DTYPES  # the interpreter has no bf16


def _limit(name: str, variant: Variant) -> float:
    """Our float32 kernels are held to float32. cuDNN uses TF32."""
    return (
        1e-4 if name.startswith("triton") and variant.dtype == torch.float32 else variant.tolerance
    )


def _label(operator: ModuleType, variant: Variant) -> str:
    name = {1: "rnn", 4: "lstm"}.get(variant.gates, operator.__name__.split(".")[-2])
    words = (name, variant.size, "dropout" * variant.dropout, str(variant.dtype).split(".")[1])
    return " ".join(str(word) for word in words if word)


def _parity(
    report: Report, operator: ModuleType, variants: Iterable[Variant], **small: int
) -> None:
    report.table(
        "The largest relative error of an output or gradient, against the reference on the CPU.",
        *("operator", "backend", "error"),
    )
    for variant in variants:
        for name, backend in operator.backends(variant).items():
            with report.row(_label(operator, variant), name) as row:
                error = operator.error(backend, variant, **(small if report.small else {}))
                row.add(f"{error:.1e}")
                row.require(error <= _limit(name, variant), "too far off")


def attention_parity(report: Report) -> None:
    every = itertools.product(_dtypes(report), (8,) if report.small else (8, 16, 32), (False, True))
    variants = (Variant(report.device, dtype, size, dropout=drop) for dtype, size, drop in every)
    _parity(report, attention, variants, length=5, queries=3)


def _recurrence_parity(report: Report, gates: int) -> None:
    every = itertools.product(_dtypes(report), (32,) if report.small else WIDTHS)
    variants = (Variant(report.device, dtype, size, gates) for dtype, size in every)
    _parity(report, recurrence, variants, batch=2, steps=2)


def rnn_parity(report: Report) -> None:
    _recurrence_parity(report, 1)


def lstm_parity(report: Report) -> None:
    _recurrence_parity(report, 4)


def other_parity(report: Report) -> None:
    _parity(report, adamw, [Variant(report.device, torch.float32)])
    every = itertools.product(_dtypes(report), standardize.WIDTHS)
    _parity(report, standardize, (Variant(report.device, dtype, size) for dtype, size in every))


def _full_size_cases(report: Report, dtype: torch.dtype) -> Iterator[Case]:
    runs, batch, length, queries = (2, 1, 2, 1) if report.small else (18, 24, 767, 100)
    device = report.device
    generator = torch.Generator(device).manual_seed(0)

    def draw(*shape: int) -> Tensor:
        return torch.randn(runs, *shape, generator=generator, device=device).to(dtype)

    q, k, v = (draw(batch, length, 4, 16) for _ in range(3))
    scored = torch.arange(length - 2 * queries + 1, length, 2, device=device).repeat(runs, batch, 1)
    heads = Variant(device, dtype, 16)
    yield attention, heads, "all rows", (q, k, v, None, 1e4)
    yield attention, heads, "scored rows", (q[:, :, :queries], k, v, scored, 1e4)
    tokens = torch.randint(13, (runs, batch, length), generator=generator, device=device)
    for gates, size in ((4, 100),) if report.small else ((4, 256), (4, 64), (1, 128)):
        weight, hidden = draw(gates * size, size) / size**0.5 / 2, draw(batch, size).tanh()
        cell = hidden.float() if gates == 4 else None
        arguments = (draw(13, gates * size), tokens, weight, hidden, cell)
        yield recurrence, Variant(device, dtype, size, gates), "table", arguments


def _last_run(x: Any) -> Any:
    if not isinstance(x, Tensor):
        return x
    return x[-1:].double() if x.is_floating_point() else x[-1:]


def _cotangent(n: int, output: Tensor) -> Tensor:
    return normal(n, 1, *output.shape[1:]).bfloat16().to(output).expand_as(output)


def _milliseconds(report: Report, backend: Any, arguments: tuple[Any, ...]) -> str:
    if report.small:
        return "-"
    with graphs.rehearsal():
        return f"{1e3 * timing.seconds(backend, arguments, training=True):.2f}"


def full_size(report: Report) -> None:
    """A full chip shows races, which neither the interpreter nor a small launch can."""
    report.table(
        "18 runs of 24 x 767 tokens. The last run against the reference in float64; whether a "
        "second call gives the same bits; forward and backward replayed from a graph, best of 3.",
        *("operator", "input", "backend", "error", "repeats", "ms"),
    )
    for dtype in reversed(_dtypes(report)):
        for operator, variant, kind, arguments in _full_size_cases(report, dtype):
            last = [_last_run(x) for x in arguments]
            expected = forward_and_backward(operator._selector.reference, last, _cotangent)
            for name, backend in operator.backends(variant).items():
                with report.row(_label(operator, variant), kind, name) as row:
                    found, again = (
                        forward_and_backward(backend, arguments, _cotangent) for _ in range(2)
                    )
                    error = relative_error([x[-1:] for x in found], expected)
                    repeats = all(map(torch.equal, found, again))
                    del found, again
                    row.add(f"{error:.1e}", "yes" if repeats else "no")
                    row.require(error <= _limit(name, variant), "too far off")
                    row.require(repeats or not name.startswith("triton"), "a race")
                    row.add(_milliseconds(report, backend, arguments))
