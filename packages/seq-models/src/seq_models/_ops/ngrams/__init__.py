"""The means of n-gram heads (Akyürek et al. 2024). N is the highest order."""

from torch import Tensor

from seq_models._ops.ngrams import by_sorting, cpu, reference
from seq_models._ops.simd import supports
from seq_models._ops.simd.vectors import LANES

# For so few rows, as in decoding, a mask costs less than the means of the whole sequence.
_MOST_MASKED_ROWS = 4


def ngram_means(
    x: Tensor, tokens: Tensor, orders: int, positions: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`reference.ngram_means`, on the fastest path for these tensors."""
    if positions is not None and positions.shape[2] <= _MOST_MASKED_ROWS:
        return reference.ngram_means(x, tokens, orders, positions)
    if supports(x) and x.shape[3] % LANES == 0:
        return cpu.ngram_means(x, tokens, orders, positions)
    return by_sorting.ngram_means(x, tokens, orders, positions)
