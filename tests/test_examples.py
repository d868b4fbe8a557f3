"""The example mixers: against their formulas, and on a group that only one of them can learn."""

from functools import partial
from pathlib import Path
from runpy import run_path

import pytest
import torch

from icl_data import tracking_words
from lstar_extract import TorchModule, extract
from seq_models import Run, Stage, build_model, evaluate, seeded, train

EXAMPLES = Path(__file__).parent.parent / "examples"
MinGRU = run_path(EXAMPLES / "min_gru.py")["MinGRU"]
PDSSM = run_path(EXAMPLES / "pd_ssm.py")["PDSSM"]


def decoder(mixer, seed):
    sizes = {"vocab_size": 7, "num_classes": 6, "width": 32, "mlp_width": 32}
    return build_model("decoder", mixers=[mixer], seed=seed, **sizes)


def test_min_gru_is_a_weighted_sum_of_its_candidates():
    with seeded(0):
        layer, x = MinGRU(5), torch.randn(2, 7, 5)
    z, c = layer.gate(x).sigmoid(), layer.candidate(x)
    last = sum(z[:, t] * c[:, t] * (1 - z[:, t + 1 :]).prod(dim=1) for t in range(7))
    torch.testing.assert_close(layer(x)[:, -1], last)


def test_pd_ssm_moves_each_entry_to_the_largest_of_its_column():
    with seeded(0):
        layer, u = PDSSM(5, size=4), torch.randn(1, 6, 5)
    x = torch.zeros(4, dtype=torch.complex64)
    for row in u[0]:
        mixed = (layer.choose(row).softmax(0)[:, None, None] * layer.matrices).sum(0)
        d = layer.modulus(row).sigmoid() * (2j * torch.pi * layer.phase(row).sigmoid()).exp()
        x = torch.complex(*layer.write(row).chunk(2)).index_add(0, mixed.argmax(0), d * x)
    out = layer(u)[0, -1]
    torch.testing.assert_close(out, layer.read(torch.view_as_real(x).flatten()))
    assert torch.autograd.grad(out.sum(), layer.matrices)[0].abs().max() > 0


@pytest.mark.parametrize("mixer", [MinGRU, PDSSM])
def test_an_example_trains_through_vmap(mixer):
    words = tracking_words("S3", count=24, length=4, seed=0)
    stage = Stage(words, words, max_epochs=5)
    for result in train(partial(decoder, mixer), [stage], [Run(seed=0), Run(seed=1)]):
        assert result.backend[f"mixer {mixer.__name__}"] == "vmap"
        assert result.stages[0].losses[-1] < result.stages[0].losses[0]


@pytest.mark.slow
def test_pd_ssm_learns_s3_which_min_gru_cannot_and_gives_it_up():
    words = partial(tracking_words, "S3")
    stages = [
        Stage(words(count=9600, length=n, seed=0), words(count=200, length=n, seed=1), max_epochs=2)
        for n in (4, 8)
    ]
    runs, test = [Run(learning_rate=0.02, schedule="one-cycle")], words(count=200, length=8, seed=2)
    weak, strong = (
        train(partial(decoder, mixer), stages, runs, batch_size=64)[0].model
        for mixer in (MinGRU, PDSSM)
    )
    assert evaluate(weak, test).accuracy < 0.8 and evaluate(strong, test).accuracy > 0.99
    alphabet = list(test.machine.alphabet)
    adapter = TorchModule(
        strong, lambda word: [test.start, *map(alphabet.index, word)], labels=list(test.classes)
    )
    short = [word[: 1 + n % 6] for n, word in enumerate(test.words)]
    result = extract(adapter, alphabet, words=short, max_states=12, max_queries=3000)
    assert result.automaton.distinguishing_word(test.machine) is None
