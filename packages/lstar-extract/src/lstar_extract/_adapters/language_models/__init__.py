"""Adapters of models that predict the next token, for `extract_probabilistic`."""
