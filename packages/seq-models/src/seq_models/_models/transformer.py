"""The pre-norm causal transformer. `conv-attention` is one such block, with a convolution."""

import torch
from torch import Tensor

from seq_models._base.errors import ModelError
from seq_models._models import stack
from seq_models._models.base import Pass, RunModel, generator_of
from seq_models._models.config import TransformerConfig
from seq_models._models.layers import LayerNorm, Linear, normal
from seq_models._models.self_attention import SelfAttention
from seq_models._models.stream import Stream
from seq_models._ops.standardize import standardize

_EMBEDDING_STD = {"paper": 0.02, "shared": 1.0}


class Transformer(RunModel):
    """An embedding, blocks of causal attention and MLP, a last normalisation and a head.

    Call it as `model(tokens, positions)`: [B, T] and [B, Q] -> [B, Q, classes].

    Args:
        config: its sizes, position code and convolution.
        seed: decides the first weights.
    """

    config: TransformerConfig

    def __init__(self, config: TransformerConfig, *, seed: int = 0) -> None:
        super().__init__()
        generator, std = generator_of(seed), _EMBEDDING_STD[config.init]
        self.config = config
        self.embedding = normal(generator, std, config.vocab_size, config.width)
        self.blocks = stack.make_blocks(
            config, lambda sites: SelfAttention(config, sites, generator), generator
        )
        self.norm = LayerNorm(config.width)
        self.head = Linear(config.width, config.num_classes, generator)
        self.position_embedding = None
        if config.position == "learned":
            shape = (config.max_length, config.width)
            self.position_embedding = normal(generator, std, *shape)
        if config.init == "shared":
            self.embedding.detach().add_(normal(generator, std, 1, config.width).detach())

    def attention_weights(self, tokens: Tensor, positions: Tensor | None = None) -> Tensor:
        """Where the rows at positions [B, Q] look: [B, layers, heads, Q, T], without dropout.

        Each row sums to 1, or is zero where its position is -1. Memory is O(B heads T^2).

        Raises:
            ModelError: for a wrong shape, or a token or position out of range.
        """
        rows = self._checked(tokens, positions)
        weights: list[Tensor] = []
        with torch.no_grad():
            self._logits(tokens.long()[None], rows, Pass(weights=weights))
        if rows is None or positions is None:
            return torch.stack(weights, dim=2)[0]
        index = rows[:, :, None, :, None].expand_as(weights[-1])
        layers = [*(of_layer.gather(3, index) for of_layer in weights[:-1]), weights[-1]]
        return torch.stack(layers, dim=2)[0] * (positions >= 0)[:, None, None, :, None]

    def _logits(self, tokens: Tensor, positions: Tensor | None, this: Pass) -> Tensor:
        stream = self._embed(tokens, 0 if this.cache is None else this.cache.length)
        rows = stack.run_blocks(self.blocks, stream, tokens, positions, this)
        logits: Tensor = self.norm(standardize(rows), self.head)
        return logits

    def _embed(self, tokens: Tensor, start: int) -> Stream:
        stream = Stream(self.embedding, tokens)
        if self.position_embedding is None:
            return stream
        end = start + tokens.shape[2]
        if end > self.config.max_length:
            raise ModelError(
                f"A sequence of {end} tokens is beyond the {self.config.max_length} learned "
                "positions. Raise max_length, or use position='rope' or 'none'."
            )
        return Stream(stream.rows(None) + self.position_embedding[:, None, start:end])

    def _floats_cached_per_token(self) -> int:
        own = 4 * self.config.width * self.config.layers  # keys and values, with room to double
        return own + stack.floats_cached_by_ngram_heads(self.config)

    def _floats_per_token(self, length: int, *, training: bool) -> int:
        config = self.config
        per_layer = 16 * config.width + 3 * config.mlp_width + stack.floats_of_ngram_heads(config)
        if not training:
            return per_layer
        weights = 4 * config.heads * length if config.dropout and not self.embedding.is_cpu else 0
        return (per_layer + weights) * config.layers
