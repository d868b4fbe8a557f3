"""A user's study that needs no torch, and misbehaves on request."""

import errno
import os
import signal
import time
from pathlib import Path
from typing import Literal

from dfa_core import DFA
from dfa_experiments import Curves, Plot, Preset, Settings, Study, Table


class Toy(Settings):
    x: float = 1.0
    """The number to square."""
    text: str = "plain"
    count: int = 1
    flag: bool = False
    sizes: tuple[int, ...] = (1,)
    limit: float | None = None
    act: Literal["fine", "raise", "crash", "exit", "wait", "large", "elsewhere", "mark"] = "fine"
    extra_options: dict[str, object] = {}  # noqa: RUF012


def measure(settings, run):
    with Path("calls.txt").open("a") as calls:
        calls.write(f"{settings.x} {run.seed} {os.getpid()} {os.environ['OMP_NUM_THREADS']}\n")
    if settings.act == "raise" and not Path("mended").exists():
        raise RuntimeError(f"broken <b>{settings.text}</b>")
    if settings.act == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if settings.act == "exit":
        raise SystemExit(3)
    if settings.act == "large":
        (run.folder / "large").write_bytes(bytes(1 << 20))
    if settings.act == "elsewhere":
        raise OSError(errno.EROFS, "Read-only file system", "/somewhere/else")
    if settings.act == "mark":
        run.automaton("marked", DFA("a", [[0]], [0]), marked=[(3, "a")])
    deadline = time.monotonic() + 120
    while settings.act == "wait" and not Path("go").exists() and time.monotonic() < deadline:
        run.progress("waiting", 1, 2)
        time.sleep(0.05)
    run.record("square", settings.x**2 + run.seed, paper=7, interval=(0, settings.x**2 + 9))
    run.curve("ramp", [0, 1, 2], [0, settings.x, float("nan")])
    if settings.text != "plain":
        run.record(settings.text, 0.5, percent=True)
        run.note(settings.text, settings.text)
        run.automaton(settings.text, DFA([settings.text], [[0]], [0]), marked=[(0, settings.text)])
        run.matrix(settings.text, [[0, 1], [1, 0]], x=settings.text)


study = Study(
    name="toy",
    summary="Squares.",
    settings=Toy,
    measure=measure,
    paper=Preset({"x": [1, 2]}, {"x": [2, 3], "extra.depth": 4}, seeds=2),
)

drawn = Study(
    name="drawn",
    summary="Squares, drawn.",
    settings=Toy,
    measure=measure,
    views=[
        Table(title="All"),
        Plot(title="Square by x", x="x", y=("square",)),
        Curves(title="Ramps", names=("ramp",)),
    ],
)
