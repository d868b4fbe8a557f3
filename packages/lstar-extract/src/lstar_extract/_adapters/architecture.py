"""What a Hugging Face model's architecture allows: its longest input, its direction, padding."""

from typing import Any

from .batching import Padding

# Right padding under a mask leaves these models' scores alone. It changes those of others, such
# as FNet and ConvBERT, so every other model gets batches of one length.
_SAFE_TO_PAD = {"albert", "bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"}
_LIMITS = (
    "max_position_embeddings",
    "max_seq_len",  # MPT, DBRX
    "max_sequence_length",  # the first LLaMA and OLMo
    "max_encoder_position_embeddings",  # LED
    "max_target_positions",  # Whisper's decoder
)
_NO_LIMIT = 10**9  # a tokenizer without a limit reports 1e30


def longest_input(model: Any, tokenizer: Any) -> int | None:
    """The most tokens that the model takes, special ones included; None if nothing says."""
    limits = [getattr(model.config.get_text_config(), name, None) for name in _LIMITS]
    limits.append(getattr(tokenizer, "model_max_length", None))
    for name, table in model.named_modules():
        if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            # RoBERTa's family numbers positions from just after the padding index.
            limits.append(len(table.weight) - table.padding_idx - 1)
    return min((n for n in limits if isinstance(n, int) and 0 < n < _NO_LIMIT), default=None)


def reads_ahead(model: Any) -> bool:
    """Whether this is a masked language model, even one loaded as a causal one."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    config = model.config
    masked = config.model_type in (*MODEL_FOR_MASKED_LM_MAPPING_NAMES, "bert-generation", "xlnet")
    causal = getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    return "MaskedLM" in type(model).__name__ or (masked and not causal)


def vocabulary_size(model: Any) -> int | None:
    """The number of token ids that the model embeds, if it says."""
    return getattr(model.config.get_text_config(), "vocab_size", None)


def padding_for(model: Any) -> Padding | None:
    """How to pad this classifier's batches, or None if they must not be."""
    config = model.config
    if config.model_type not in _SAFE_TO_PAD:
        return None
    # The wider the model, the fewer tokens are worth the fixed cost of one more call.
    return Padding(config.pad_token_id or 0, slack=max(16, 8192 // config.hidden_size))
