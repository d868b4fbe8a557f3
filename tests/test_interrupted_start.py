"""Ctrl-C while a command is still importing."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest


@pytest.mark.parametrize("command", ["experiments", "lstar-extract"])
def test_it_leaves_quietly(command, tmp_path):
    (tmp_path / "click.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    done = subprocess.run(
        [Path(sysconfig.get_path("scripts"), command), "--help"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (130, b"")
