import subprocess
import sys

import pytest

from icl_data import balanced_words, make_trajectories


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("data", "fields"),
    [
        (make_trajectories("3S3A", sizes=(10, 0, 0)).train, "tokens lengths positions targets"),
        (balanced_words("d2", lengths=range(4)), "tokens lengths labels weights"),
    ],
)
def test_a_default_loader_stacks_the_rows(data, fields):
    torch = pytest.importorskip("torch")
    batches = list(torch.utils.data.DataLoader(data, batch_size=4))
    assert list(batches[0]) == fields.split()
    for name in fields.split():
        stacked = torch.cat([batch[name] for batch in batches])
        assert stacked.dtype == (torch.float32 if name == "weights" else torch.int64)
        assert stacked.numpy() == pytest.approx(getattr(data, name).astype(float))


def test_word_tokens_are_places_in_the_alphabet():
    data = balanced_words("(abab)*", lengths=[0, 1, 4])
    assert ["".join("ab "[token] for token in row).rstrip() for row in data.tokens] == [
        "".join(word) for word in data.words
    ]


def test_the_package_neither_imports_torch_nor_draws_from_global_generators():
    script = """
import random, sys, numpy, icl_data
state = lambda: (random.getstate(), repr(numpy.random.get_state()))
before = state()
icl_data.make_trajectories("3S3A", sizes=(2, 1, 1)).train[0]
icl_data.make_words("d2").train[0]
assert "torch" not in sys.modules and state() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
