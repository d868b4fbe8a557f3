"""What a trained in-context learner computes."""
