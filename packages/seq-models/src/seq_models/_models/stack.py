"""A stack of blocks, as the transformer and the linear recurrent models have."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from seq_models._models.base import Pass
from seq_models._models.block import Block, Mixer
from seq_models._models.config import BlockConfig
from seq_models._models.ngram_heads import WithNgramHeads
from seq_models._models.stream import Stream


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
