"""The means of n-gram heads, against their definition."""

import pytest
import torch

from seq_models._ops.ngrams import by_sorting, cpu, reference
from seq_models._ops.parity import disagreement, normal


def random_tokens(vocab, *shape):
    return torch.randint(vocab, shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("path", [reference.ngram_means, by_sorting, cpu.ngram_means])
@pytest.mark.parametrize(("vocab", "length"), [(1, 9), (2, 40), (5, 63), (3, 1), (3, 2)])
def test_a_mean_is_of_the_rows_that_followed_earlier_occurrences(path, vocab, length):
    tokens, x = random_tokens(vocab, 1, 2, length), normal(0, 1, 2, length, 16)
    means, counts = path(x, tokens, 4)
    expected, numbers = torch.zeros_like(means), torch.zeros_like(counts)
    for row, word in enumerate(tokens[0].tolist()):
        for t in range(length):
            for n in range(1, 5):
                after = [j for j in range(n, t + 1) if word[j - n : j] == word[t + 1 - n : t + 1]]
                numbers[0, row, t, n - 1] = len(after)
                expected[0, row, t, n - 1] = x[0, row, after].sum(0) / max(len(after), 1)
    assert torch.equal(counts, numbers)
    torch.testing.assert_close(means, expected)


@pytest.mark.parametrize("path", [by_sorting, cpu.ngram_means])
@pytest.mark.parametrize(("length", "scored"), [(63, False), (63, True), (10_000, True)])
def test_means_and_gradients_equal_those_of_the_mask(path, length, scored):
    tokens = 50_000 * random_tokens(3, 2, 2, length)  # five of these overflow a plain code
    positions = random_tokens(length, 2, 2, 7) if scored else None
    found, expected = (
        lambda x, of=of: of(x, tokens, 5, positions)[0] for of in (path, reference.ngram_means)
    )
    x = 1 + normal(0, 2, 2, length, 32)
    assert disagreement(found, expected, [x], torch.device("cpu")) < 2e-6
