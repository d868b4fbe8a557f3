"""Where Graphviz cannot load, a run loses its pictures until a later report, and nothing else."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from experiments_command import COMMAND, SMALL, experiments, files, metric, values

BROKEN = 'raise ImportError("libgobject-2.0.so.0: cannot open shared object file")'


def run_on_a_bare_node(*arguments):
    """The workers inherit the path, and so the failing import."""
    Path("bare").mkdir()
    Path("bare/pygraphviz.py").write_text(BROKEN)
    environment = os.environ | {"PYTHONPATH": str(Path("bare").resolve())}
    command = [*COMMAND, "run", *arguments, "--out", "out"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (("toy.py:drawn", "x=1,2", "text=a", "--jobs", "2"), "square"),
        pytest.param(
            ("extract-explain", "language=tomita-4", "max_states=8", *SMALL),
            "states",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["toy", "extraction"],
)
@pytest.mark.slow
def test_the_run_finishes_and_a_report_elsewhere_draws_its_pictures(arguments, name):
    printed = run_on_a_bare_node(*arguments)
    page = Path("out/report.html").read_text()
    assert printed.count("libglib2.0-0") == page.count("libglib2.0-0") == 1
    assert "Traceback" not in printed
    assert [figure >= 1 for figure in metric(name)] == [True, True]
    assert "data:image/png" in page
    assert 'class="graph"' not in page

    shutil.copytree("out", "elsewhere")
    assert "Graphviz" not in experiments("report", "elsewhere")
    page = Path("elsewhere/report.html").read_text()
    assert "Graphviz" not in page
    assert page.count('class="graph"') >= len(list(Path("out").glob("runs/*/automaton-*"))) >= 2
    assert files("elsewhere/runs") == files("out/runs")
    assert values("elsewhere") == values("out")
