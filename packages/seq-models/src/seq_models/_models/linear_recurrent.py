"""Mamba-2, DeltaNet and DeltaProduct: the transformer's blocks around a linear recurrence."""

from torch import Tensor

from seq_models._base.errors import ModelError
from seq_models._models import stack
from seq_models._models.base import Pass, generator_of
from seq_models._models.config import LinearRecurrentConfig
from seq_models._models.layers import LayerNorm, Linear, normal
from seq_models._models.matrix_memory import MatrixMemory
from seq_models._models.stepping import StateShapes, SteppedModel
from seq_models._models.stream import Stream
from seq_models._ops.matrix_state.chunked import CHUNK_WRITES
from seq_models._ops.standardize import standardize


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
        self.blocks = stack.make_blocks(
            config, lambda _: MatrixMemory(config, generator), generator
        )
        self.norm = LayerNorm(config.width)
        self.head = Linear(config.width, config.num_classes, generator)

    def _logits(self, tokens: Tensor, positions: Tensor | None, this: Pass) -> Tensor:
        rows = stack.run_blocks(
            self.blocks, Stream(self.embedding, tokens), tokens, positions, this
        )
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
        return stack.floats_cached_by_ngram_heads(self.config)

    def _floats_per_token(self, length: int, *, training: bool) -> int:
        config = self.config
        writes, size = config.householders, config.head_size
        of_head = (10 + 8 * writes) * size + size * size // 16
        if not self.embedding.is_cpu:  # the chunked form's operands and its square matrices
            of_head += writes * (16 * size + 10 * CHUNK_WRITES + 4 * size * size // CHUNK_WRITES)
        per_layer = config.heads * of_head + 8 * config.width + 3 * config.mlp_width
        per_layer += stack.floats_of_ngram_heads(config)
        return per_layer * config.layers if training else per_layer
