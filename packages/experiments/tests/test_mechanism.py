"""The measures of icl-mechanism, on heads whose attention is known."""

from pathlib import Path

import numpy as np
import pytest
import torch

from dfa_experiments import load_results, run_study
from dfa_experiments._studies.mechanism._attention import FOLLOWED, PAIR, attention_shares
from icl_data import TrajectoryTask, make_trajectories


class KnownHeads(torch.nn.Linear):
    """Head 0 reads the state after the last like pair, and head 1 the start of the query."""

    def attention_weights(self, tokens, positions):
        word, weights = (
            tokens[0].tolist(),
            torch.zeros(1, 1, 2, *positions[0].shape, *tokens[0].shape),
        )
        for step, at in enumerate(positions[0].tolist()):
            like = [j for j in range(1, at) if word[j - 1 : j + 1] == word[at - 1 : at + 1]]
            weights[0, 0, 0, step, like[-1] + 1 if like else at] = 1
            weights[0, 0, 1, step, word.index(max(word))] = 1
        return weights


def test_an_induction_head_scores_one_and_another_head_nothing():
    task = TrajectoryTask.preset("3S3A", demo_steps=3, query_steps=8)
    data = make_trajectories(task, sizes=(1, 1, 5)).test
    shares = attention_shares(KnownHeads(1, 1), data)
    assert shares[FOLLOWED].tolist() == shares["on the next state"].tolist() == [[1, 0]] * 5
    assert not shares[PAIR].any() and not shares["on the next action"].any()
    word, even = data.tokens[0].tolist(), []
    for at in data.positions[0]:
        if count := sum(word[j - 1 : j + 1] == word[at - 1 : at + 1] for j in range(1, at)):
            even.append(count / (at + 1))
    assert attention_shares(None, data)["on the next state"][0, 0] == pytest.approx(np.mean(even))


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "verdict"), [(3e-3, "yes"), (1e-9, "no")])
def test_a_model_that_learned_has_the_head_and_one_that_did_not_has_none(rate, verdict):
    sizes = {"train_samples": 480, "validation_samples": 20, "test_samples": 20, "epochs": 3}
    settings = sizes | {"model": "conv-attention", "lr": rate, "snapshots": 5}
    run_study("icl-mechanism", settings, out="out")
    found, *_ = load_results("out").answers
    assert found["verdict"] == verdict
    assert "Every head along the training" in Path("out/report.html").read_text("utf-8")
