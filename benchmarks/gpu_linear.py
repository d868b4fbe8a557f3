"""The GPU check of Mamba-2, DeltaNet, DeltaProduct and the n-gram heads."""

import importlib
import importlib.util
import itertools
import os
from functools import partial
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.gpu_parity import Case, FullSize, at_full_size, dtypes, label, parity
from benchmarks.gpu_report import Report
from benchmarks.gpu_speed import DTYPES, Epoch, Mixed, Race
from benchmarks.gpu_training import factory
from benchmarks.plain_linear import Scan, plain_linear, plain_scan
from seq_models import LinearRecurrent, LinearRecurrentConfig
from seq_models._ops import matrix_state
from seq_models._ops.matrix_state import reference, sample
from seq_models._ops.ngrams import by_sorting
from seq_models._ops.ngrams import reference as ngram_reference
from seq_models._ops.parity import Operator, disagreement, normal, relative_error
from seq_models._ops.selection import VARIABLE, Variant

MODELS = ("mamba2", "deltanet", "deltaproduct")
FLA = "flash-linear-attention"


def _config(name: str) -> LinearRecurrentConfig:
    return cast(LinearRecurrent, factory(name)(0)).config


def operator_parity(report: Report) -> None:
    os.environ[VARIABLE] = "delta-rule"  # each part has a process of its own
    every = itertools.product(dtypes(report), (5,) if report.small else (5, 16, 32, 35, 64))
    variants = (Variant(report.device, dtype, size) for dtype, size in every)
    parity(report, matrix_state, variants, batch=1, length=2)


def _long_sequence(report: Report) -> None:
    length = 3 if report.small else 10_000
    report.table(
        f"The delta rule over {length:,} steps, each beta 0 or 2, so that nothing is forgotten.",
        *("operator", "backend", "error"),
    )
    for dtype in dtypes(report):
        variant = Variant(report.device, dtype, 16)
        qkv, strength, _, state = sample((1, 1, length, 1), 1, 16, gated=False, dtype=dtype)
        arguments = [qkv, 2.0 * (strength > 1), None, state, True]
        for name, backend in matrix_state.backends(variant).items():
            with report.row(label(matrix_state, variant), name) as row:
                error = disagreement(backend, reference.matrix_state, arguments, report.device)
                row.add(f"{error:.1e}")
                row.require(error <= variant.tolerance, "too far off")


def _recurrence_case(full: FullSize, name: str) -> Case:
    config, variant = _config(name), Variant(full.device, full.dtype, 16)
    heads, writes = 1 if full.device.type == "cpu" else config.heads, config.householders
    qkv = full.draw(full.batch, full.length, heads, 1 + 2 * writes, 16)
    gates = full.draw(full.batch, full.length, heads, writes).float()
    decay = (3 * gates[..., 0]).tanh() if config.gate else None
    state = full.draw(full.batch, heads, 16, 16).float()
    arguments = (qkv, 2 * gates.sigmoid(), decay, state, config.mixer == "delta")
    ways = (matrix_state.backends(variant), reference.matrix_state)
    return Case(label(matrix_state, variant), name, variant, *ways, arguments)


def _ngram_case(full: FullSize) -> Case:
    def means(path: Operator, x: Tensor, tokens: Tensor) -> Tensor:
        return cast(Tensor, path(x, tokens, 3)[0])

    tokens = full.draw(full.batch, full.length).mul(3).long().abs()
    arguments = (full.draw(full.batch, full.length, 64), tokens)
    ours, plain = (partial(means, path) for path in (by_sorting, ngram_reference.ngram_means))
    variant = Variant(full.device, full.dtype)
    return Case("n-gram means", "3 orders", variant, {"sorting": ours}, plain, arguments)


def full_size(report: Report) -> None:
    os.environ[VARIABLE] = "delta-rule"
    full = FullSize(report, dtypes(report)[-1])
    cases = (_recurrence_case(full, name) for name in MODELS)
    at_full_size(report, itertools.chain(cases, [_ngram_case(full)]))
    _long_sequence(report)


def _fla_scan(name: str, q: Tensor, k: Tensor, v: Tensor, gates: Tensor) -> Tensor:
    """A `Scan` on the chunked kernels of flash-linear-attention, which refuse float32."""
    module, function = {
        "mamba2": ("simple_gla", "chunk_simple_gla"),
        "deltanet": ("delta_rule", "chunk_delta_rule"),
        "deltaproduct": ("gated_delta_product", "chunk_gated_delta_product"),
    }[name]
    kernel = getattr(importlib.import_module(f"fla.ops.{module}"), function)
    keys, values = (x.flatten(1, 2).bfloat16() for x in (k, v))
    gates = gates.flatten(1, 2)
    others = {"g": gates.float()} if name == "mamba2" else {"beta": gates.bfloat16()}
    more = {"g": None, "num_householder": k.shape[2]} if name == "deltaproduct" else {}
    return cast(Tensor, kernel(q.bfloat16(), keys, values, scale=1.0, **others, **more)[0])


def _scans(report: Report, name: str) -> dict[str, Scan]:
    scans = {"plain": plain_scan(_config(name), chunk=64 // _config(name).householders)}
    if importlib.util.find_spec("fla") and not report.small:
        scans[FLA] = partial(_fla_scan, name)
    return scans


def _peers_agree(report: Report) -> None:
    report.table(
        f"The peers' outputs against our reference. {FLA} takes part where it is installed.",
        *("model", "peer", "error"),
    )
    for name in MODELS:
        writes, gated = _config(name).householders, name == "mamba2"
        qkv = F.normalize(normal(0, 1, 2, 70, 4, 1 + 2 * writes, 16), dim=-1)
        gates = normal(1, 1, 2, 70, 4, writes).sigmoid()
        beta, decay = (torch.ones_like(gates), gates[..., 0]) if gated else (gates, None)
        state = torch.zeros(1, 2, 4, 16, 16)
        expected, _ = reference.matrix_state(qkv, beta, decay, state, not gated)
        q, k, v = torch.split(qkv[0].transpose(2, 3).to(report.device), [1, writes, writes], dim=2)
        theirs = (gates.log() if gated else gates)[0].mT.to(report.device)
        for peer, scan in _scans(report, name).items():
            with report.row(name, peer) as row:
                found = reference.rms_norm(scan(q[:, :, 0], k, v, theirs).float())
                error = relative_error([found], [expected[0]])
                row.add(f"{error:.1e}")
                row.require(error <= (4e-2 if peer == FLA else 1e-4), "too far off")


def _race(report: Report, name: str) -> None:
    race, scans = Race(report, name), _scans(report, name)

    def peer(scan: Scan, precision: str) -> Epoch:
        return race.plain(Mixed(plain_linear(_config(name), scan), DTYPES[precision]))

    for precision in ("float32",) if report.small else ("bf16", "float32"):
        os.environ[VARIABLE] = ""
        race.enter("fused", precision, partial(race.fused, precision))
        os.environ[VARIABLE] = "delta-rule"
        race.enter(
            "delta-rule", precision, partial(race.fused, precision), ("matrix_state", "triton")
        )
        race.enter("plain", precision, partial(peer, scans["plain"], precision))
    if FLA in scans:
        race.enter(FLA, "bf16", partial(peer, scans[FLA], "bf16"))
    race.judge("plain", 1)
    for other in ("fused", FLA):
        race.judge(other, 1, ours="delta-rule")


def speed(report: Report) -> None:
    for name in MODELS:
        _race(report, name)
    _peers_agree(report)
