"""The GPU check's benchmark: 18 fused runs against the same runs, plain, one after another."""

import gc
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn

from benchmarks.gpu_report import Report
from benchmarks.gpu_training import factory, group_of, require_fast_path, trajectories
from benchmarks.plain_models import PlainRecurrent, PlainTransformer, plain_decoder, plain_step
from examples.min_gru import MinGRU
from seq_models import Run, Stage, build_model
from seq_models._ops.backend import record_backends
from seq_models._training.curriculum import Curriculum
from seq_models._training.fused import GraphReplay

Epoch = Callable[[], object]
DTYPES = {"float32": torch.float32, "bf16": torch.bfloat16}
STEPS, BATCH, WARM_UPS, REPEATS = 4, 24, 3, 3


class Mixed(nn.Module):
    """A plain model under autocast, with float32 logits."""

    def __init__(self, model: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.model, self.dtype = model, dtype

    def forward(self, tokens: Tensor) -> Tensor:
        enabled = self.dtype != torch.float32
        with torch.autocast(tokens.device.type, self.dtype, enabled, cache_enabled=False):
            logits: Tensor = self.model(tokens)
        return logits.float()


class Race:
    """Contenders that each take the same steps of the same runs."""

    def __init__(self, report: Report, name: str) -> None:
        self.report, self.name = report, name
        self.runs = [Run(seed=seed) for seed in range(2 if report.small else 18)]
        data = trajectories(report, "5S5A", (STEPS * BATCH * 18, 2, 2))
        (self.lesson,) = Curriculum.of([Stage(data.train, data.validation)], BATCH).lessons
        self.steps = min(STEPS, self.lesson.steps_per_epoch)
        self.times: dict[str, list[float]] = {}
        report.table(
            f"{name}: forward, backward, clipping and AdamW for {len(self.runs)} runs, on 5S5A "
            f"batches of {BATCH} that are on the device. Median of {REPEATS} timings of {STEPS} "
            f"steps of every run, after {WARM_UPS} untimed. Memory is the allocator's peak "
            "reservation; a peer holds one run at a time. In float32 only cuDNN uses TF32. The "
            "compiled peer replays its whole step from one graph, padded to the longest sample.",
            *("contender", "precision", "ms a step of all runs", "peak MiB", "backends"),
        )

    def fused(self, precision: str, make: Callable[[int], nn.Module] | None = None) -> Epoch:
        group = group_of(self.report, make or factory(self.name), self.lesson, precision, self.runs)
        plan = group.plan()
        return lambda: list(zip(range(self.steps), group.steps(plan), strict=False))

    def plain(self, model: nn.Module) -> Epoch:
        step, batches = self._plain_step(model, capturable=False), self._batches()
        return lambda: [step(*batch) for batch in batches]

    def compiled(self, model: nn.Module) -> Epoch:
        backend = "aot_eager" if self.report.small else "inductor"
        compiled = cast(nn.Module, torch.compile(model, backend=backend, dynamic=False))
        step = self._plain_step(compiled, capturable=not self.report.small)
        width = int(self.lesson.sampler.data(0).needed.max())
        batches = [
            (nn.functional.pad(tokens, (0, width - tokens.shape[1])), *rest)
            for tokens, *rest in self._batches()
        ]
        static, replay = [x.clone() for x in batches[0]], GraphReplay(self.report.device)

        def whole_step(width: int) -> None:
            step(*static)

        def epoch() -> None:
            for batch in batches:
                for buffer, values in zip(static, batch, strict=True):
                    buffer.copy_(values)
                replay(whole_step, width)

        return epoch

    def _plain_step(self, model: nn.Module, *, capturable: bool) -> Callable[..., Tensor]:
        parameters = model.to(self.report.device).parameters()
        optimizer = torch.optim.AdamW(parameters, 1e-3, fused=True, capturable=capturable)
        return partial(plain_step, model, optimizer)

    def _batches(self) -> list[tuple[Tensor, Tensor, Tensor]]:
        plans = (self.lesson.sampler.draw(run.seed, 0)[0, : self.steps] for run in self.runs)
        return [
            self.lesson.sampler.data(0).batch(rows, self.report.device) for p in plans for rows in p
        ]

    def enter(
        self,
        kind: str,
        precision: str,
        prepare: Callable[[], Epoch],
        backend: tuple[str, str] | None = None,
    ) -> None:
        """Measure one contender. It counts if its row passes, and an operator ran on `backend`."""
        with self.report.row(kind, precision) as row:
            epoch = prepare()
            epoch()  # compiles and chooses kernels, whose trials are not part of the peak
            del epoch
            gc.collect()
            if not self.report.small:
                torch.cuda.empty_cache()
                torch.cuda.reset_peak_memory_stats()
            epoch = prepare()
            with record_backends() as used:
                times = [self._seconds(epoch) for _ in range(WARM_UPS + REPEATS)][-REPEATS:]
            seconds = statistics.median(times) / self.steps
            peak = "-" if self.report.small else torch.cuda.max_memory_reserved() >> 20
            row.add(f"{1e3 * seconds:.2f}", peak)
            if backend or kind in ("fused", "torch.compile"):
                require_fast_path(self.report, row, used)
            if backend and not self.report.small:
                row.require(backend[1] in used.get(backend[0], ""), f"{backend[1]} was not chosen")
            if not row.problems:
                self.times.setdefault(kind, []).append(seconds)

    def enter_cudnn(self, make: Callable[[], nn.Module]) -> None:
        """A plain recurrent model in each precision."""
        self.enter("cuDNN", "float32", lambda: self.plain(make()))
        # Autocast runs cuDNN in fp16 whatever it is asked for, so bf16 takes a cast model.
        self.enter("cuDNN", "bf16", lambda: self.plain(make().bfloat16()))
        half = torch.float32 if self.report.small else torch.float16  # few CPUs have an fp16 LSTM
        self.enter("cuDNN", "fp16", lambda: self.plain(Mixed(make(), half)))

    def _seconds(self, epoch: Epoch) -> float:
        self.report.synchronize()
        start = time.perf_counter()
        epoch()
        self.report.synchronize()
        return time.perf_counter() - start

    def judge(self, peer: str, target: float, ours: str = "fused") -> None:
        """A row for the ratio, which fails below the target."""
        if ours in self.times and peer in self.times:
            ratio = min(self.times[peer]) / min(self.times[ours])
            with self.report.row(f"**{ratio:.1f}x {peer}**", "the best of each") as row:
                row.require(ratio >= target or self.report.small, f"the target is {target}x")


def lstm_speed(report: Report) -> None:
    race = Race(report, "lstm-531k")
    for precision in ("bf16", "float32"):
        race.enter("fused", precision, partial(race.fused, precision))
    race.enter_cudnn(PlainRecurrent)
    race.judge("cuDNN", 4)


def transformer_speed(report: Report) -> None:
    race = Race(report, "transformer-52k")

    def peer(how: Callable[[nn.Module], Epoch], precision: str) -> Epoch:
        return how(Mixed(PlainTransformer(), DTYPES[precision]))

    for precision in ("bf16", "float32"):
        race.enter("fused", precision, partial(race.fused, precision))
        race.enter("plain", precision, partial(peer, race.plain, precision))
    race.judge("plain", 8)
    for precision in ("bf16", "float32"):
        race.enter("torch.compile", precision, partial(peer, race.compiled, precision))
    race.judge("torch.compile", 2)


def mixer_speed(report: Report) -> None:
    race = Race(report, "minGRU and attention")
    mixers: list[str | type[MinGRU]] = [MinGRU, "attention"]

    def make(seed: int) -> nn.Module:
        return build_model("decoder", vocab_size=13, num_classes=5, seed=seed, mixers=mixers)

    def peer(precision: str) -> Epoch:
        return race.plain(Mixed(plain_decoder(mixers, 64, 13, 5), DTYPES[precision]))

    for precision in ("float32",) if report.small else ("bf16", "float32"):
        fused = partial(race.fused, precision, make)
        race.enter("fused", precision, fused, ("mixer MinGRU", "vmap"))
        race.enter("plain", precision, partial(peer, precision))
    race.judge("plain", 8)
