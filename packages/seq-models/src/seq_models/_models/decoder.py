"""The decoder: an embedding, blocks with any mixers, a last normalisation and a head."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from seq_models._base.errors import ModelError
from seq_models._models.base import Pass, RunModel, StateShapes, Stream, generator_of
from seq_models._models.block import Block, Mixer, WithNgramHeads
from seq_models._models.config import BlockConfig, LinearRecurrentConfig, TransformerConfig
from seq_models._models.layers import LayerNorm, Linear, normal
from seq_models._models.matrix_memory import MatrixMemory
from seq_models._models.modules import evaluating
from seq_models._models.own_mixer import OwnMixer
from seq_models._models.self_attention import SelfAttention
from seq_models._ops.standardize import standardize


class Decoder(RunModel):
    """An embedding, pre-norm blocks of a mixer and an MLP, a last normalisation and a head.

    Call it as `model(tokens, positions)`: [B, T] and [B, Q] -> [B, Q, classes].

    Args:
        config: a `DecoderConfig`, with its mixers and sizes.
        seed: decides the first weights, as in `build_model`.
    """

    config: BlockConfig

    def __init__(self, config: BlockConfig, *, seed: int | None = None) -> None:
        super().__init__()
        self.config, generator, width = config, generator_of(seed), config.width
        pattern, settings = config._pattern(), vars(config)
        attends = all(isinstance(entry, TransformerConfig) for entry in pattern)
        init = settings.get("init") or ("paper" if attends else None)
        std = 0.02 if init == "paper" else 1.0
        self.embedding = normal(generator, std, config.vocab_size, width)
        self.blocks = nn.ModuleList()
        for index in range(config.layers):
            # The sites of dropout: the MLP's, then one for each head.
            entry, site = pattern[index % len(pattern)], index * (config.heads + 1)
            mixer: Mixer
            if isinstance(entry, TransformerConfig):
                mixer = SelfAttention(entry, range(site + 1, site + 1 + config.heads), generator)
            elif isinstance(entry, LinearRecurrentConfig):
                mixer = MatrixMemory(entry, generator)
            elif callable(entry):
                mixer = OwnMixer(entry, width, index + 1, generator)
            if config.ngram_heads and config.ngram_block in (None, index):
                mixer = WithNgramHeads(mixer, width, config.ngram_heads, generator)
            self.blocks.append(Block(mixer, width, config.mlp_width, site, generator))
        self.norm = LayerNorm(width)
        self.head = Linear(width, config.num_classes, generator)
        self.position_embedding = None
        if settings.get("position") == "learned":
            self.position_embedding = normal(generator, std, settings["max_length"], width)
        if init == "shared":
            self.embedding.detach().add_(normal(generator, std, 1, width).detach())
        self._own_mixers = tuple(dict.fromkeys(own.label for own in self._all(OwnMixer)))

    @property
    def attention_blocks(self) -> list[int]:
        """The blocks whose mixer is the built-in attention, counted from 0."""
        layers = self._all(SelfAttention)
        return [n for n, block in enumerate(self.blocks) if {*layers} & {*block.modules()}]

    def attention_weights(self, tokens: Tensor, positions: Tensor | None = None) -> Tensor:
        """Where the rows at positions [B, Q] look: [B, layers, heads, Q, T], without dropout.

        The layers are the `attention_blocks`. Each row sums to 1, or is zero where its
        position is -1. Memory is O(B heads T^2).

        Raises:
            ModelError: for a model without attention, or bad tokens or positions.
        """
        rows, layers = self._checked(tokens, positions), len(self._attention())
        weights: list[Tensor] = []
        with torch.no_grad(), evaluating(self):
            self._logits(tokens.long()[None], rows, Pass(weights=weights))
        if rows is None or positions is None:
            return torch.stack(weights, dim=2)[0]
        # The last block computes only the rows that are asked for.
        for n in range(layers - (self.attention_blocks[-1] == len(self.blocks) - 1)):
            weights[n] = weights[n].take_along_dim(rows[:, :, None, :, None], dim=3)
        return torch.stack(weights, dim=2)[0] * (positions >= 0)[:, None, None, :, None]

    def without_heads(self, heads: Iterable[tuple[int, int]]) -> "Decoder":
        """A copy in which these heads, (layer, head) as in `attention_weights`, write nothing.

        Raises:
            ModelError: for a head that the model does not have.
        """
        model = copy.deepcopy(self)
        layers, count = model._attention(), self.config.heads
        for layer, head in heads:
            if layer not in range(len(layers)) or head not in range(count):
                raise ModelError(
                    f"There is no head {(layer, head)}: the model has {len(layers)} attention "
                    f"layers of {count} heads, both counted from 0."
                )
            layers[layer].output.weight.detach().chunk(count, dim=1)[head].zero_()
        return model

    def _logits(self, tokens: Tensor, positions: Tensor | None, this: Pass) -> Tensor:
        this, stream = replace(this, tokens=tokens), Stream(self.embedding, tokens)
        if (learned := self.position_embedding) is not None:
            start = 0 if this.cache is None else this.cache.length
            if (end := start + tokens.shape[2]) > learned.shape[1]:
                raise ModelError(
                    f"A sequence of {end} tokens is beyond the {learned.shape[1]} learned "
                    "positions. Raise max_length, or use position='rope' or 'none'."
                )
            stream = Stream(stream.rows(None) + learned[:, None, start:end])
        this.note(stream)
        for block in self.blocks:
            # Nothing reads the last block's other rows.
            stream = block(stream, positions if block is self.blocks[-1] else None, this)
            this.note(stream)
        logits: Tensor = self.norm(standardize(stream.values), self.head)
        return logits

    def _viewing(self, flat: Tensor, runs: Sequence[RunModel]) -> RunModel:
        group = super()._viewing(flat, runs)
        for own, *of_runs in zip(*(m._all(OwnMixer) for m in (group, *runs)), strict=True):
            own.join(of_runs)
        return group

    @property
    def _capturable(self) -> bool:
        """Whether a CUDA graph can hold a training pass. A loop reads its seeds on the host."""
        return not (self._own_mixers and any(own.loops for own in self._all(OwnMixer)))

    def _attention(self) -> list[SelfAttention]:
        if not (layers := self._all(SelfAttention)):
            raise ModelError("This model has no attention. hidden_states works with any mixer.")
        return layers

    def _state_shapes(self) -> StateShapes:
        return {key: shape for m in self._all(Mixer) for key, shape in m.state_shapes().items()}

    def _floats_cached_per_token(self) -> int:
        return sum(mixer.floats_cached_per_token() for mixer in self._all(Mixer))

    def _floats_per_token(self, length: int, *, training: bool) -> int:
        mixers = (getattr(block, str(block.mixer_name)) for block in self.blocks)
        mlp = 8 * self.config.width + 3 * self.config.mlp_width
        floats: list[int] = [mlp + m.floats_per_token(length, training=training) for m in mixers]
        return sum(floats) if training else max(floats)


class Transformer(Decoder):
    """The `Decoder` of a `TransformerConfig`."""

    config: TransformerConfig


class LinearRecurrent(Decoder):
    """The `Decoder` of a `LinearRecurrentConfig`: Mamba-2, DeltaNet or DeltaProduct."""

    config: LinearRecurrentConfig
