"""After a power cut has truncated or zeroed a file, the rerun gives the unbroken results."""

import shutil
from pathlib import Path

import pytest

from experiments_command import TINY, TOY, calls, experiments, files, values

HARMS = {
    "truncated": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
}
STORED = "config.json", "result.json", "automaton-1.json", "matrix-2.npy"


def harm(path, kind):
    path.write_bytes(HARMS[kind](path.read_bytes()))


@pytest.mark.parametrize("kind", ["zeroed", pytest.param("truncated", marks=pytest.mark.slow)])
def test_every_file_of_a_run_folder(kind):
    command = "run", TOY, "text=shown", "--out", "out"
    experiments(*command)
    whole = files("out")
    for name in STORED:
        for path in (*Path("out").glob("*.[ch]*"), *Path("out").glob("[ft]*/*")):
            if not path.name.startswith("."):
                harm(path, kind)
        harm(next(Path("out").glob(f"runs/*/{name}"), Path("out", name)), kind)
        assert experiments(*command).count("is damaged") == 1
        again = files("out")
        assert [n for n in whole if again[n] != whole[n] and not n.endswith(".pdf")] == []
    assert len(calls()) == len(list(Path("out/damaged").iterdir())) + 1 == 4


def test_a_changed_digit_is_found_and_a_dry_run_moves_nothing():
    experiments("run", TOY, "x=3", "--out", "out")
    (result,) = Path("out").glob("runs/*/result.json")
    result.write_text(result.read_text().replace("9.0", "8.0"))
    assert "checksum" in experiments("report", "out", code=2)
    assert "group 1" in experiments("run", TOY, "x=3", "--out", "out", "--dry-run")
    assert not Path("out/damaged").exists()


@pytest.mark.slow
@pytest.mark.parametrize("kind", HARMS)
def test_every_file_of_a_model_and_of_the_cache(kind, monkeypatch):
    command = "run", "icl-recurrent", *TINY, "model=rnn-68k", "epochs=2", "--seeds", 1, "--out"
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", str(Path("cache").resolve()))
    experiments(*command, "whole")
    for name in ("model.safetensors", "training.json", "work.json"):
        (entry,) = (path for path in Path("cache").glob("*/*") if path.suffix != ".damaged")
        harm(entry / name, kind)
        assert experiments(*command, name).count("is damaged") == 1
        assert values(name) == values("whole")
    assert "is damaged" not in experiments(*command, "cached")

    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", "off")
    for name in ("state.safetensors", "model.safetensors", "training.json", "work.json"):
        shutil.rmtree("out", ignore_errors=True)
        (model,) = Path(shutil.copytree("whole", "out")).glob("runs/models/*")
        next(Path("out").glob("runs/*/result.json")).unlink()
        if name == "state.safetensors":
            (model / "work.json").unlink()
        harm(model / name, kind)
        assert experiments(*command, "out").count("is damaged") == 1
        assert values("out") == values("whole")
