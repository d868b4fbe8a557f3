"""The GPU check's classifiers: parity of the fused encoder, and the paper's 48 BERTs."""

import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from itertools import product
from typing import cast

import torch
from torch.nn import functional

from benchmarks.gpu_report import Report, Row
from benchmarks.gpu_training import require_fast_path
from benchmarks.plain_classifiers import PlainLoop, fused_on_the_cpu, paper_run
from icl_data import PAPER_LANGUAGES
from seq_models._ops.parity import relative_error
from seq_models._training.fused import FusedGroup
from seq_models.hf import ClassifierHistory, ClassifierRun, ClassifierTraining, train_classifiers
from seq_models.hf._packed import Classifiers
from seq_models.hf._training import courses_of
from seq_models.hf._vocabulary import PAD

_LIMITS = {"float32": 3e-3, "bf16": 8e-2}
_TARGET = 20


def classifiers(report: Report) -> None:
    _parity(report)
    _speed(report)


def _unlike_runs(architecture: str, dropout: float) -> list[ClassifierRun]:
    """With different words, symbols, lengths, batches and epochs."""
    cases = ("tomita-4", 8, 8), ("(a|b|c)*a", 5, 3), ("(aa)*", 8, 5)
    return [
        paper_run(
            language,
            ClassifierTraining(
                epochs=2, words_per_epoch=size * steps, batch_size=size, warmup_steps=2
            ),
            seed,
            per_length=12,
            architecture=architecture,
            dropout=dropout,
        )
        for seed, (language, size, steps) in enumerate(cases)
    ]


def _train(
    report: Report, runs: Sequence[ClassifierRun], precision: str
) -> list[ClassifierHistory]:
    with fused_on_the_cpu() if report.small else nullcontext():
        return train_classifiers(runs, device=report.device, precision=precision)


def _losses(histories: Sequence[ClassifierHistory]) -> list[torch.Tensor]:
    return [torch.tensor([(e.train_loss, e.validation_loss) for e in h.epochs]) for h in histories]


def _against_transformers(
    group: FusedGroup, runs: Sequence[ClassifierRun], device: torch.device, precision: str
) -> tuple[float, float]:
    """The relative errors of the logits and of each run's whole gradient."""
    tokens = torch.tensor([2, 4, 4, 4, 4, 4, 4, 3]).repeat(4, 3)[:, :23].tril(19)  # ragged
    labels, encoder = torch.tensor([0, 1, 1, 0]), cast(Classifiers, group.stack).encoder
    stacked = tokens.repeat(len(runs), 1).to(device)
    with torch.autocast(device.type, torch.bfloat16, precision == "bf16"):
        logits = encoder(stacked, stacked != PAD).float().cpu().view(len(runs), len(labels), -1)
    loss = torch.stack([functional.cross_entropy(own, labels) for own in logits]).sum()
    named = encoder.weights.named
    gradients = dict(zip(named, torch.autograd.grad(loss, list(named.values())), strict=True))
    plain_logits, found, expected = [], [], []
    for row, run in enumerate(runs):
        model = run.classifier.model.double()
        answer = model(tokens, attention_mask=tokens != PAD, labels=labels)
        answer.loss.backward()
        plain = {name: torch.as_tensor(w.grad) for name, w in model.named_parameters()}
        plain_logits.append(answer.logits)
        found.append(torch.cat([gradients[n][row, : len(g)].flatten() for n, g in plain.items()]))
        expected.append(torch.cat([gradient.flatten() for gradient in plain.values()]))
    return relative_error(list(logits), plain_logits), relative_error(found, expected)


def _replay_without_waiting(report: Report, group: FusedGroup) -> None:
    """The first rounds rehearse and capture every width."""
    plan = group.plan()
    for _ in range(3):
        list(group.steps(plan))
    steps = group.steps(plan)
    next(steps)  # uploads the plan
    if not report.small:
        torch.cuda.set_sync_debug_mode("error")
        try:
            list(steps)
        finally:
            torch.cuda.set_sync_debug_mode("default")


def _compare(report: Report, row: Row, architecture: str, precision: str, dropout: float) -> None:
    runs = _unlike_runs(architecture, dropout)
    states = [course.state for course in courses_of(runs)]
    with closing(FusedGroup(states, report.device, precision)) as group:
        errors = _against_transformers(group, runs, report.device, precision)
        _replay_without_waiting(report, group)
    exact = "float32" if report.small else precision
    together = _train(report, _unlike_runs(architecture, dropout), exact)
    runs = _unlike_runs(architecture, dropout)
    alone = _train(report, runs[:1], exact) if dropout else train_classifiers(runs)
    course = relative_error(_losses(together[: len(alone)]), _losses(alone))
    row.add(*(f"{error:.1e}" for error in (*errors, course)))
    row.require(max(errors) <= _LIMITS[precision], "transformers differs")
    row.require(course <= _LIMITS[precision], "the group differs")
    require_fast_path(report, row, together[0].backend)


def _parity(report: Report) -> None:
    report.table(
        "Three unlike classifiers in one group. Relative errors of the logits and the gradients, "
        "against transformers in float64, and of two epochs' losses, against the runs trained "
        "alone (on the CPU; with dropout, on this device). In a replay a host sync is an error.",
        *("model", "precision", "logits", "gradients", "alone", "backends"),
    )
    models = ("bert", 0.0), ("bert", 0.1), ("albert", 0.0), ("distilbert", 0.0)
    for (architecture, dropout), precision in product(models, _LIMITS):
        with report.row(architecture + f", dropout {dropout}" * bool(dropout), precision) as row:
            _compare(report, row, architecture, precision, dropout)


def _speed(report: Report) -> None:
    languages, seeds = (PAPER_LANGUAGES[:2], 1) if report.small else (PAPER_LANGUAGES, 3)
    epochs, steps, per_length = (1, 2, 12) if report.small else (10, 200, 1000)
    settings = ClassifierTraining(epochs=epochs, words_per_epoch=32 * steps, warmup_steps=100)
    count, sample = len(languages) * seeds, languages[1::4]
    report.table(
        f"{count} BERTs of the extraction paper, for {epochs} epochs of {steps} steps of 32 words, "
        "each with a validation. Ours is the whole call of `train_classifiers`, with its captures. "
        "The plain loop over transformers has fused AdamW and its batches ready on the device; its "
        f"time is scaled from one warm epoch of each of {', '.join(sample)}. The target is "
        f"{_TARGET}x its faster precision.",
        *("path", "precision", "s", "speed-up", "best validation accuracy", "backends"),
    )
    peer = float("inf")
    for precision in _LIMITS:
        with report.row("plain", precision) as row:
            runs = [paper_run(name, settings, per_length=per_length) for name in sample]
            loops = [PlainLoop(run, report.device, precision) for run in runs]
            loops[0].epoch()
            start = time.perf_counter()
            for loop in loops:
                loop.epoch()
            seconds = (time.perf_counter() - start) / len(loops) * count * epochs
            peer = min(peer, seconds)
            row.add(f"{seconds:.1f}")
    for precision in _LIMITS:
        with report.row("fused", precision) as row:
            cases = product(languages, range(seeds))
            runs = [paper_run(name, settings, seed, per_length=per_length) for name, seed in cases]
            start = time.perf_counter()
            histories = _train(report, runs, "float32" if report.small else precision)
            seconds = time.perf_counter() - start
            row.require(not any(history.failure for history in histories), "a run diverged")
            scores = [history.best.validation_accuracy for history in histories]
            learned = sum(score >= 0.9 for score in scores)
            row.add(f"{seconds:.1f}", f"**{peer / seconds:.1f}x**", f"{learned} at 0.9 or more")
            # The bar only tells a group that learns from one that does not.
            row.require(learned >= count // 4 or report.small, "they did not learn")
            row.require(
                _TARGET * seconds <= peer < float("inf") or report.small, "below the target"
            )
            require_fast_path(report, row, histories[0].backend)
