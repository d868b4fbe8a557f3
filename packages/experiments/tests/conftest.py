import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def workdir(tmp_path, monkeypatch):
    """An empty working folder that holds the toy study, and a cache of its own."""
    folder = tmp_path / "work"
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("toy_study.py"), folder / "toy.py")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", str(tmp_path / "cache"))
    return folder
