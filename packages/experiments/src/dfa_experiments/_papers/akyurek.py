"""RegBench figures of "In-Context Language Learning" (Akyürek et al. 2024), read off its plots."""

NGRAMS = {
    "baseline 2-gram: accuracy": 0.834,
    "baseline 2-gram: TVD": 0.337,
    "baseline 3-gram: accuracy": 0.937,
    "baseline 3-gram: TVD": 0.265,
}

MODELS = (
    "The paper's own models, which are larger, have these accuracies and TVDs after training on "
    "2,500 automata: a transformer 92.5% and 0.208, Mamba 84% and 0.37, an LSTM 59% and 0.56. On "
    "40,000 they have 95.8% and 0.127, 92% and 0.26, and 81% and 0.37."
)
