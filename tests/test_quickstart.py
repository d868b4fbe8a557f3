"""Both papers' pipelines, at full size, from one command."""

import pytest

import dfa_core
from experiments_command import experiments, metric


@pytest.mark.slow
def test_the_quickstart_learns_in_context_and_extracts_the_language(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DFA_EXPERIMENTS_CACHE", "off")
    printed = experiments("run", "quickstart", "--out", "out")
    for name in ("ceiling", "C(L,T)", "C(T,D)", "C(T,A)", "majority rate"):
        assert name in printed
    assert metric("accuracy")[0] >= 0.995
    assert metric("C(T,A)")[0] > metric("majority rate")[0]

    extracted = dfa_core.load(next(tmp_path.glob("out/runs/*/automaton-0.json")))
    no_three_zeros = ~dfa_core.DFA.from_regex("[01]*000[01]*")
    assert extracted.distinguishing_word(no_three_zeros) is None
    page = (tmp_path / "out/report.html").read_text()
    assert "<svg" in page
    assert "data:image/png" in page
