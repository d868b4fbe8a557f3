"""BERT, ALBERT and DistilBERT: their options in transformers, and what it calls their weights."""

from dataclasses import dataclass

# The options of a transformers config, by the fields of ClassifierConfig that they take.
_BERT_OPTIONS = {
    "num_hidden_layers": "layers",
    "num_attention_heads": "heads",
    "hidden_size": "hidden",
    "intermediate_size": "intermediate",
    "hidden_dropout_prob": "dropout",
    "attention_probs_dropout_prob": "dropout",
}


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

    options: dict[str, str]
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
        options=_BERT_OPTIONS,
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
        options=_BERT_OPTIONS | {"embedding_size": "hidden", "classifier_dropout_prob": "dropout"},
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
        options={
            "n_layers": "layers",
            "n_heads": "heads",
            "dim": "hidden",
            "hidden_dim": "intermediate",
        }
        | dict.fromkeys(("dropout", "attention_dropout", "seq_classif_dropout"), "dropout"),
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
