"""What the reports that compare models share."""

MODEL_NAMES = {
    "transformer-52k": "Transformer",
    "conv-attention": "Conv-attention",
    "lstm-68k": "Small LSTM",
    "lstm-531k": "Large LSTM",
    "rnn-68k": "Elman RNN",
    "gru": "GRU",
    "mamba2": "Mamba-2",
    "deltanet": "DeltaNet",
    "deltaproduct": "DeltaProduct",
}

# The settings on which a task's baselines do not depend.
OF_TRAINING = (
    *("model", "model.*", "curriculum", "curriculum.*", "lr", "schedule", "warmup_steps"),
    *("weight_decay", "clip_norm", "batch_size", "epochs", "max_steps", "validate_every"),
    *("stage_gap", "gap", "precision"),
)
