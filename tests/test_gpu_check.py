"""The GPU check, as far as it goes without a GPU."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SCRIPT = ROOT / "benchmarks" / "gpu_check.py"
# A GPU machine with no network may have none of these.
ABSENT = ("pygraphviz", "pydantic", "transformers", "sklearn", "matplotlib", "click", "submitit")


def gpu_check(folder, *arguments, absent=ABSENT):
    for name in absent:
        (folder / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    return subprocess.run(
        [sys.executable, SCRIPT, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder), "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.slow
def test_every_part_runs_on_the_cpu_at_toy_sizes(tmp_path):
    pytest.importorskip("triton")
    done = gpu_check(tmp_path, "--small")
    assert done.returncode == 0, done.stdout
    script = runpy.run_path(SCRIPT)
    for part in script["PARTS"]:
        assert f"| {part} | {'skipped' if part in script['NEEDS'] else 'passed'}" in done.stdout
    for peer in ("plain", "torch.compile", "cuDNN"):
        assert f"x {peer}**" in done.stdout


@pytest.mark.slow
def test_a_failed_part_says_why_and_the_next_still_runs(tmp_path):
    done = gpu_check(tmp_path, "others", "full-size")
    assert done.returncode == 1
    assert done.stdout.count("torch sees no GPU") == done.stdout.count("| FAILED") == 2


@pytest.mark.slow
def test_the_studies_run_through_the_runner_and_their_time_adds_up(tmp_path):
    done = gpu_check(tmp_path, "studies", "--small", absent=["pygraphviz"])
    assert done.returncode == 0, done.stdout
    rows = [line.split(" | ") for line in done.stdout.splitlines() if line.endswith("% | ok |")]
    assert len(rows) == 4
    for _, _, seconds, *phases, _, _, _ in rows:
        assert sum(map(float, phases)) == pytest.approx(float(seconds), abs=0.5)


def test_a_bare_node_is_told_what_the_studies_lack(tmp_path):
    done = gpu_check(tmp_path, "sweep", "--small")
    assert done.returncode == 1
    assert "pip install pydantic matplotlib" in done.stdout
    assert "| sweep | skipped" in done.stdout


def test_a_part_is_stopped_at_its_deadline():
    assert "out of time" in runpy.run_path(SCRIPT)["run_part"]("lstm", 0.05, small=True)


def test_every_part_has_a_deadline_within_nine_minutes():
    script = runpy.run_path(SCRIPT)
    phases = [phase for suite in script["SUITES"].values() for phase in suite]
    deadlines = {part: deadline for parts, deadline in phases for part in parts}
    assert deadlines.keys() == script["PARTS"].keys()
    assert max(deadlines.values()) <= 9 * 60


def test_a_failed_row_fails_the_part_and_the_next_row_still_runs(capsys):
    report = runpy.run_path(str(SCRIPT.with_name("gpu_report.py")))["Report"](small=True)
    report.table("Method.", "case", "error")
    with report.row("raises"):
        raise RuntimeError("illegal memory access")
    with report.row("wrong") as row:
        row.require(False, "too far off")
    with report.row("right") as row:
        row.add(0)
    printed = capsys.readouterr().out
    assert report.failed and "illegal memory access" in printed
    assert "| wrong |  | FAILED: too far off |\n| right | 0 | ok |" in printed
