"""BERT, ALBERT and DistilBERT: their options in transformers, and what it calls their weights."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class BlockNames:
    """The names of one encoder block's modules, below the block's own prefix."""

    query: str
    key: str
    value: str
    attention_out: str
    attention_norm: str
    expand: str
    contract: str
    output_norm: str


@dataclass(frozen=True)
class Layout:
    """What tells one post-norm encoder from another."""

    embeddings: str
    layer: str  # formatted with the layer's index; ALBERT's layers share one block
    block: BlockNames
    pooler: str
    projection: str | None = None
    token_types: bool = True
    gelu: str = "none"  # torch's name for the approximation
    tanh_pooler: bool = True  # otherwise ReLU
    attention_out_dropout: bool = True
    feed_forward_dropout: bool = True


# Keyed by the `model_type` of transformers.
LAYOUTS = {
    "bert": Layout(
        embeddings="bert.embeddings.",
        layer="bert.encoder.layer.{}.",
        block=BlockNames(
            query="attention.self.query",
            key="attention.self.key",
            value="attention.self.value",
            attention_out="attention.output.dense",
            attention_norm="attention.output.LayerNorm",
            expand="intermediate.dense",
            contract="output.dense",
            output_norm="output.LayerNorm",
        ),
        pooler="bert.pooler.dense",
    ),
    "albert": Layout(
        embeddings="albert.embeddings.",
        layer="albert.encoder.albert_layer_groups.0.albert_layers.0.",
        block=BlockNames(
            query="attention.query",
            key="attention.key",
            value="attention.value",
            attention_out="attention.dense",
            attention_norm="attention.LayerNorm",
            expand="ffn",
            contract="ffn_output",
            output_norm="full_layer_layer_norm",
        ),
        pooler="albert.pooler",
        projection="albert.encoder.embedding_hidden_mapping_in",
        gelu="tanh",
        feed_forward_dropout=False,
    ),
    "distilbert": Layout(
        embeddings="distilbert.embeddings.",
        layer="distilbert.transformer.layer.{}.",
        block=BlockNames(
            query="attention.q_lin",
            key="attention.k_lin",
            value="attention.v_lin",
            attention_out="attention.out_lin",
            attention_norm="sa_layer_norm",
            expand="ffn.lin1",
            contract="ffn.lin2",
            output_norm="output_layer_norm",
        ),
        pooler="pre_classifier",
        token_types=False,
        tanh_pooler=False,
        attention_out_dropout=False,
    ),
}
