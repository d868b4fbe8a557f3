"""RegBench set-ups, and the figures that the plots of Akyürek et al. (2024) show."""

SOURCE = "RegBench comes from “In-Context Language Learning” (Akyürek et al., 2024)."

NGRAMS = {
    "baseline 2-gram: accuracy": 0.834,
    "baseline 2-gram: TVD": 0.337,
    "baseline 3-gram: accuracy": 0.937,
    "baseline 3-gram: TVD": 0.265,
}

MODELS = (
    "The paper's own models are larger, and these of them have no n-gram heads. After training on "
    "2,500 automata, their accuracies and TVDs are: a transformer 92.5% and 0.208, Mamba 84% and "
    "0.37, an LSTM 59% and 0.56. On 40,000 they are 95.8% and 0.127, 92% and 0.26, and 81% and "
    "0.37. On 5,000, the transformer's TVD is already about 0.175."
)

SET_UP: dict[str, object] = {
    "task": "regbench",
    "train_samples": 2500,
    "validation_samples": 200,
    "test_samples": 1000,
    "batch_size": 32,
    "schedule": "cosine",
    "warmup_steps": 50,
    "weight_decay": 0.1,
}

# The trainings that several studies share, so that each is done once.
QUICK_LEARNER = SET_UP | {
    "model": "conv-attention",
    "model.ngram_heads": 3,
    "model.width": 32,
    "lr": 1e-2,
    "batch_size": 8,
    "epochs": 2,
    "validation_samples": 100,
    "test_samples": 200,
}
LEARNER = SET_UP | {
    "model": "conv-attention",
    "model.ngram_heads": 3,
    "model.layers": 2,
    "model.heads": 2,
    "model.mlp_width": 128,
    "lr": 5e-3,
    "batch_size": 8,
    "epochs": 12,
}
