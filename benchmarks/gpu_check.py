"""`python -m benchmarks.gpu_check [SUITE|PART]...`: all that needs a GPU, in suites of 9 minutes.

It runs from a bare checkout, with torch, Triton, numpy, numba and safetensors. A part that needs
more says what is missing and is skipped. Each part has a process and a deadline of its own, so a
crash, a hang or a CUDA error costs that part alone.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection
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
    "faults": "gpu_faults.faults",
    "full-size": "gpu_parity.full_size",
    "training": "gpu_training.real_training",
    "lstm-speed": "gpu_speed.lstm_speed",
    "transformer-speed": "gpu_speed.transformer_speed",
    "sharing": "gpu_sharing.sharing",
    "gru": "gpu_opt_in.gru_parity",
    "resident-lstm": "gpu_opt_in.team_parity",
    "fused-block": "gpu_opt_in.block_parity",
    "opt-in-size": "gpu_opt_in.full_size",
    "opt-in-speed": "gpu_opt_in.speed",
    "classifiers": "gpu_classifiers.classifiers",
    "delta-rule": "gpu_linear.operator_parity",
    "linear-size": "gpu_linear.full_size",
    "linear-speed": "gpu_linear.speed",
    "mixer-speed": "gpu_speed.mixer_speed",
    "sweep": "gpu_studies.sweep",
    "extraction": "gpu_studies.extraction",
}
# Parts that run together, and the second of their suite by which they must end. Whatever is timed
# runs alone.
SUITES = {
    "kernels": (
        (("attention", "rnn", "lstm", "others", "replay", "faults"), 125),
        (("full-size",), 165),
        (("training",), 245),
        (("lstm-speed",), 305),
        (("transformer-speed",), 465),
        (("sharing",), 540),
    ),
    "opt-in": (
        (("gru", "resident-lstm", "fused-block", "delta-rule"), 150),
        (("opt-in-size",), 200),
        (("opt-in-speed",), 430),
    ),
    "linear": ((("linear-size",), 110), (("linear-speed",), 420), (("mixer-speed",), 540)),
    "studies": ((("classifiers",), 90), (("sweep",), 360), (("extraction",), 540)),
}
# What a part imports that a bare node may lack.
_RUNNER = ("pydantic", "platformdirs", "filelock", "rich", "jinja2", "matplotlib", "pylatexenc")
NEEDS = {
    "classifiers": ("transformers",),
    "sweep": _RUNNER,
    "extraction": (*_RUNNER, "transformers", "sklearn"),
}
_SKIPPED = 77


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
            verdict = {0: "passed", _SKIPPED: "skipped (a package is missing)"}.get(
                code, f"FAILED (exit status {code})"
            )
        except subprocess.TimeoutExpired:
            verdict = "FAILED (out of time)"
        output.seek(0)
        print(f"## {name}\n\n{output.read()}", flush=True)
    return f"{verdict} in {time.monotonic() - start:.0f} s"


def run_inside(name: str, *, small: bool) -> int:
    """The part itself, in this process."""
    if missing := [module for module in NEEDS.get(name, ()) if not _imports(module)]:
        packages = " ".join("scikit-learn" if module == "sklearn" else module for module in missing)
        print(f"Skipped: this Python cannot import {', '.join(missing)}. pip install {packages}\n")
        return _SKIPPED
    from benchmarks.gpu_report import Report

    module, function = PARTS[name].split(".")
    report = Report(small=small)
    getattr(importlib.import_module(f"benchmarks.{module}"), function)(report)
    return int(report.failed)


def _imports(module: str) -> bool:
    try:
        importlib.import_module(module)
    except ImportError:
        return False
    return True


def run_suite(suite: str, wanted: Collection[str], *, small: bool) -> dict[str, str]:
    """The verdicts of those of its parts that are wanted."""
    start, verdicts = time.monotonic(), dict[str, str]()

    def run(name: str, deadline: int) -> str:
        left = max(0.0, start + deadline - time.monotonic())
        return run_part(name, None if small else left, small=small)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for phase, deadline in [(_parts_of(suite), 0)] if small else SUITES[suite]:
            names = [name for name in phase if name in wanted]
            verdicts |= zip(names, pool.map(run, names, [deadline] * len(names)), strict=True)
    return verdicts


def _parts_of(name: str) -> tuple[str, ...]:
    return tuple(part for parts, _ in SUITES[name] for part in parts) if name in SUITES else (name,)


def main() -> int:
    listed = "; ".join(f"{suite} ({', '.join(_parts_of(suite))})" for suite in SUITES)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUITE|PART", help=f"{listed}; or all of them")
    parser.add_argument(
        "--small", action="store_true", help="try this script on the CPU; measures nothing"
    )
    parser.add_argument("--inside", choices=PARTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in PARTS | SUITES]:
        parser.error(f"no suite or part {unknown[0]!r}; there are {listed}")
    if options.inside:
        return run_inside(options.inside, small=options.small)

    wanted = {part for name in options.names or SUITES for part in _parts_of(name)}
    verdicts: dict[str, str] = {}
    for suite in SUITES:
        verdicts |= run_suite(suite, wanted, small=options.small)
    print("## Summary\n\n| part | result |\n|---|---|")
    for name, verdict in verdicts.items():
        print(f"| {name} | {verdict} |")
    # A part that was asked for must run.
    fine = ("passed",) if options.names else ("passed", "skipped")
    return int(any(not verdict.startswith(fine) for verdict in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
