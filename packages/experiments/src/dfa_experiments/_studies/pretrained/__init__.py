"""Pretrained language models on the in-context tasks."""
