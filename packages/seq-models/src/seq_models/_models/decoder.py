"""The decoder: an embedding, blocks with any mixers, a last normalisation and a head."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from seq_models._base.errors import ModelError
from seq_models._models.base import Pass, RunModel, StateShapes, SteppedModel, Stream, generator_of
from seq_models._models.block import Block, Mixer
from seq_models._models.config import BlockConfig, LinearRecurrentConfig, TransformerConfig
from seq_models._models.layers import LayerNorm, Linear, normal
from seq_models._models.matrix_memory import MatrixMemory
from seq_models._models.ngram_heads import WithNgramHeads
from seq_models._models.self_attention import SelfAttention
from seq_models._ops.matrix_state.chunked import CHUNK_WRITES
from seq_models._ops.standardize import standardize


def make_blocks(
    config: BlockConfig, make_mixer: Callable[[range], Mixer], generator: torch.Generator
) -> nn.ModuleList:
    """`make_mixer` is given a dropout site for each head."""
    blocks = nn.ModuleList()
    for index in range(config.layers):
        site = index * (config.heads + 1)
        mixer = make_mixer(range(site + 1, site + 1 + config.heads))
        if config.ngram_heads and config.ngram_block in (None, index):
            mixer = WithNgramHeads(mixer, config.width, config.ngram_heads, generator)
        blocks.append(Block(mixer, config.width, config.mlp_width, site, generator))
    return blocks


def run_blocks(
    blocks: nn.ModuleList, stream: Stream, tokens: Tensor, positions: Tensor | None, this: Pass
) -> Tensor:
    """The last block's rows [R, B, Q, C], given the embedded tokens."""
    this = replace(this, tokens=tokens)
    this.note(stream)
    for block in blocks:
        # Nothing reads the last block's other rows.
        stream = block(stream, positions if block is blocks[-1] else None, this)
        this.note(stream)
    return stream.values


def floats_of_ngram_heads(config: BlockConfig) -> int:
    """Roughly, and from above, what the n-gram heads of one block keep alive for a token."""
    return config.width * (3 * config.ngram_heads + 8) if config.ngram_heads else 0


def floats_cached_by_ngram_heads(config: BlockConfig) -> int:
    """For a token: each block's rows with room to double, and one block's means of all rows."""
    rows = 2 * (config.width + 2) * config.layers
    return rows + floats_of_ngram_heads(config) if config.ngram_heads else 0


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
        self.blocks = make_blocks(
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
        rows = run_blocks(self.blocks, stream, tokens, positions, this)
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
        return own + floats_cached_by_ngram_heads(self.config)

    def _floats_per_token(self, length: int, *, training: bool) -> int:
        config = self.config
        per_layer = 16 * config.width + 3 * config.mlp_width + floats_of_ngram_heads(config)
        if not training:
            return per_layer
        weights = 4 * config.heads * length if config.dropout and not self.embedding.is_cpu else 0
        return (per_layer + weights) * config.layers


class LinearRecurrent(SteppedModel):
    """An embedding, blocks of a linear recurrence and an MLP, a last normalisation and a head.

    Call it as `model(tokens, positions)`: [B, T] and [B, Q] -> [B, Q, classes].

    Args:
        config: its sizes and its recurrence.
        seed: decides the first weights.
    """

    config: LinearRecurrentConfig

    def __init__(self, config: LinearRecurrentConfig, *, seed: int = 0) -> None:
        super().__init__()
        generator = generator_of(seed)
        self.config = config
        self.embedding = normal(generator, 1.0, config.vocab_size, config.width)
        self.blocks = make_blocks(config, lambda _: MatrixMemory(config, generator), generator)
        self.norm = LayerNorm(config.width)
        self.head = Linear(config.width, config.num_classes, generator)

    def _logits(self, tokens: Tensor, positions: Tensor | None, this: Pass) -> Tensor:
        rows = run_blocks(self.blocks, Stream(self.embedding, tokens), tokens, positions, this)
        logits: Tensor = self.norm(standardize(rows), self.head)
        return logits

    def _state_shapes(self) -> StateShapes:
        if self.config.ngram_heads:
            raise ModelError(
                "N-gram heads remember the whole sequence, so this model has no state of fixed "
                "size. Read it in pieces with a Cache, or build it with ngram_heads=0."
            )
        mixers = (module for module in self.modules() if isinstance(module, MatrixMemory))
        return {key: shape for mixer in mixers for key, shape in mixer.state_shapes().items()}

    def _floats_cached_per_token(self) -> int:
        return floats_cached_by_ngram_heads(self.config)

    def _floats_per_token(self, length: int, *, training: bool) -> int:
        config = self.config
        writes, size = config.householders, config.head_size
        of_head = (10 + 8 * writes) * size + size * size // 16
        if not self.embedding.is_cpu:  # the chunked form's operands and its square matrices
            of_head += writes * (16 * size + 10 * CHUNK_WRITES + 4 * size * size // CHUNK_WRITES)
        per_layer = config.heads * of_head + 8 * config.width + 3 * config.mlp_width
        per_layer += floats_of_ngram_heads(config)
        return per_layer * config.layers if training else per_layer
