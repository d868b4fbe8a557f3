"""BERT, ALBERT and DistilBERT: a ClassifierConfig as the options of their transformers configs."""

from typing import Any

from seq_models.hf._settings import ClassifierConfig


def _bert_options(config: ClassifierConfig) -> dict[str, Any]:
    return {
        "num_hidden_layers": config.layers,
        "num_attention_heads": config.heads,
        "hidden_size": config.hidden,
        "intermediate_size": config.intermediate,
        "hidden_dropout_prob": config.dropout,
        "attention_probs_dropout_prob": config.dropout,
    }


def _albert_options(config: ClassifierConfig) -> dict[str, Any]:
    return _bert_options(config) | {
        "embedding_size": config.hidden,
        "classifier_dropout_prob": config.dropout,
    }


def _distilbert_options(config: ClassifierConfig) -> dict[str, Any]:
    return {
        "n_layers": config.layers,
        "n_heads": config.heads,
        "dim": config.hidden,
        "hidden_dim": config.intermediate,
        "dropout": config.dropout,
        "attention_dropout": config.dropout,
        "seq_classif_dropout": config.dropout,
    }


# Keyed by the `model_type` of transformers.
OPTIONS = {"bert": _bert_options, "albert": _albert_options, "distilbert": _distilbert_options}
