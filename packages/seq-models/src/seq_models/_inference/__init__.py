"""Using a trained model: evaluation, running free, and its hidden states."""
