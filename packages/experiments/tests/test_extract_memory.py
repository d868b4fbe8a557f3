"""The study extract-memory, on models whose memory is known."""

from pathlib import Path

import pytest

from dfa_experiments import load_results, run_study

MODELS = """
import torch

class Brackets(torch.nn.Module):
    \"\"\"Right about brackets that nest up to `depth` deep, and rejects all others.\"\"\"

    def __init__(self, vocab_size, num_classes, depth=1000):
        super().__init__()
        self.scale, self.depth = torch.nn.Parameter(torch.ones(1)), depth
        self.count = torch.nn.Linear(1, 4)

    def forward(self, tokens):
        level = ((tokens == 0).long() - (tokens == 1).long()).cumsum(1)
        self.count(level[..., None].float())
        inside = (level.cummin(1).values >= 0) & (level.cummax(1).values <= self.depth)
        member = ((level == 0) & inside).float()
        return self.scale * torch.stack([1 - member, member], 2)
"""


@pytest.mark.slow
def test_a_counter_counts_and_a_model_with_a_depth_limit_does_not():
    Path("own.py").write_text(MODELS)
    settings = {"task": "in-dyck-1", "model": "own.py:Brackets", "model.depth": [1000, 6]}
    settings |= {"lr": 1e-4, "max_steps": 2, "task.length": 20, "test_samples": 400}
    run_study("extract-memory", settings | {"task.test_length": 100}, out="out")
    results = load_results("out")
    found = {(str(row["model.depth"]) == "6", row["metric"]): row["value"] for row in results.rows}
    assert [found[limited, "memory is chosen"] for limited in (False, True)] == [True, False]
    assert (found[False, "agreement on deep words"], found[False, "error found"]) == (1, False)
    assert (found[True, "holds to depth"], found[True, "shortest error"]) == (6, 14)
    assert [answer["verdict"] for answer in results.answers[:2]] == ["yes", "no"]
