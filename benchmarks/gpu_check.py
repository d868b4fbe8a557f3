"""`python -m benchmarks.gpu_check [PART]...`: everything that needs a GPU, in under 8 minutes.

It runs from a bare checkout, with torch, Triton, numpy, numba and safetensors. Each part has a
process and a deadline of its own, so a crash, a hang or a CUDA error costs that part alone.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Part -> its function, in a sibling module.
PARTS = {
    "attention": "gpu_parity.attention_parity",
    "rnn": "gpu_parity.rnn_parity",
    "lstm": "gpu_parity.lstm_parity",
    "others": "gpu_parity.other_parity",
    "replay": "gpu_training.replay_against_eager",
    "full-size": "gpu_parity.full_size",
    "training": "gpu_training.real_training",
    "lstm-speed": "gpu_speed.lstm_speed",
    "transformer-speed": "gpu_speed.transformer_speed",
}
# Parts that run together, and the second by which they must end. Whatever is timed runs alone.
PHASES = (
    (("attention", "rnn", "lstm", "others", "replay"), 125),
    (("full-size",), 165),
    (("training",), 245),
    (("lstm-speed",), 305),
    (("transformer-speed",), 465),
)


def run_part(name: str, seconds: float | None, *, small: bool) -> str:
    """Print all that the part wrote, also if it was cut short, and return its verdict."""
    paths = [ROOT, *sorted(ROOT.glob("packages/*/src")), os.environ.get("PYTHONPATH")]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
        "TRITON_INTERPRET": str(int(small)),
        "OMP_NUM_THREADS": "1" if small else "2",
    }
    command = [sys.executable, "-u", "-m", "benchmarks.gpu_check", "--inside", name]
    start = time.monotonic()
    # A file, because a pipe would be held open by the workers of a killed torch.compile.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            code = subprocess.run(
                command + ["--small"] * small,
                env=environment,
                stdout=output,
                stderr=subprocess.STDOUT,
                timeout=seconds,
                check=False,
            ).returncode
            verdict = "passed" if code == 0 else f"FAILED (exit status {code})"
        except subprocess.TimeoutExpired:
            verdict = "FAILED (out of time)"
        output.seek(0)
        print(f"## {name}\n\n{output.read()}", flush=True)
    return f"{verdict} in {time.monotonic() - start:.0f} s"


def run_inside(name: str, *, small: bool) -> int:
    """The part itself, in this process."""
    from benchmarks.gpu_report import Report

    module, function = PARTS[name].split(".")
    report = Report(small=small)
    getattr(importlib.import_module(f"benchmarks.{module}"), function)(report)
    return int(report.failed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; or all")
    parser.add_argument(
        "--small", action="store_true", help="try this script on the CPU; measures nothing"
    )
    parser.add_argument("--inside", choices=PARTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"no part {unknown[0]!r}; there are {', '.join(PARTS)}")
    if options.inside:
        return run_inside(options.inside, small=options.small)

    start = time.monotonic()
    verdicts: dict[str, str] = {}

    def run(name: str, deadline: int) -> str:
        left = max(0.0, start + deadline - time.monotonic())
        return run_part(name, None if options.small else left, small=options.small)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for phase, deadline in [(tuple(PARTS), 0)] if options.small else PHASES:
            names = [name for name in phase if name in (options.parts or PARTS)]
            verdicts |= zip(names, pool.map(run, names, [deadline] * len(names)), strict=True)
    print("## Summary\n\n| part | result |\n|---|---|")
    for name, verdict in verdicts.items():
        print(f"| {name} | {verdict} |")
    return int(any(not verdict.startswith("passed") for verdict in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
