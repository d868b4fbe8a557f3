"""The sizes and settings of the architectures."""

from dataclasses import dataclass, fields
from numbers import Integral, Real

import numpy as np

from seq_models._base.errors import ModelError, require_choice, require_count, require_number


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """What every architecture has."""

    vocab_size: int
    num_classes: int
    width: int = 64
    layers: int = 2
    dropout: float = 0.0

    def __post_init__(self) -> None:
        for name in ("vocab_size", "num_classes", "width", "layers"):
            require_count(name, getattr(self, name))
        require_number("dropout", self.dropout, most=0.99)
        for field in fields(self):  # numpy's scalars do not go into JSON
            value = getattr(self, field.name)
            if isinstance(value, Real) and not isinstance(value, bool):
                plain = int(value) if isinstance(value, Integral) else float(value)
                object.__setattr__(self, field.name, plain)


@dataclass(frozen=True, kw_only=True)
class BlockConfig(ModelConfig):
    """What every stack of blocks has."""

    heads: int = 4
    mlp_width: int = 64
    ngram_heads: int = 0
    ngram_block: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("heads", "mlp_width"):
            require_count(name, getattr(self, name))
        if isinstance(self.ngram_heads, list | tuple):
            raise ModelError(
                f"ngram_heads is the highest order, not {self.ngram_heads!r}. "
                "For heads of the orders 1, 2 and 3, write ngram_heads=3."
            )
        require_count("ngram_heads", self.ngram_heads, least=0)
        if self.ngram_block is not None:
            require_count("ngram_block", self.ngram_block, least=0)
            if self.ngram_block >= self.layers:
                raise ModelError(
                    f"ngram_block is {self.ngram_block}, but the blocks are numbered from 0 to "
                    f"{self.layers - 1}. Lower it, or raise layers."
                )


@dataclass(frozen=True, kw_only=True)
class TransformerConfig(BlockConfig):
    """A pre-norm causal transformer. The defaults are the paper's 52k model.

    Attributes:
        vocab_size: the number of tokens.
        num_classes: the number of logits.
        width: the size of the residual stream.
        layers: the number of blocks.
        dropout: the rate on attention weights and on the MLP's output.
        heads: the number of attention heads.
        mlp_width: the size of the MLP's hidden layer.
        position: "rope", "learned" or "none".
        max_length: how many positions a learned code has. The other codes have no limit.
        conv_width: the width of a causal depthwise convolution on queries, keys and values;
            0 for none.
        init: the first embeddings. "paper" draws each from N(0, 0.02²). "shared" draws each from
            N(0, 1) and adds one such vector to every token, which helps a head that learns to
            look back from one token to do so from all of them.
        ngram_heads: with n, blocks also have n-gram heads of the orders 1 to n.
        ngram_block: the one block that has them, counted from 0. None means every block.

    Raises:
        ModelError: for a value out of range, or a width that the heads do not divide.
    """

    position: str = "rope"
    max_length: int = 1024
    conv_width: int = 0
    init: str = "paper"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("max_length", self.max_length)
        require_count("conv_width", self.conv_width, least=0)
        require_choice("position", self.position, ("rope", "learned", "none"))
        require_choice("init", self.init, ("paper", "shared"))
        unit = self.heads * (2 if self.position == "rope" else 1)
        if self.width % unit:
            raise ModelError(
                f"width {self.width} does not split into {self.heads} heads with position "
                f"{self.position!r}. Use a multiple of {unit}."
            )


@dataclass(frozen=True, kw_only=True)
class RecurrentConfig(ModelConfig):
    """A stack of recurrent layers. The defaults are the paper's 68k LSTM.

    Attributes:
        vocab_size: the number of tokens.
        num_classes: the number of logits.
        width: the size of the embedding and of the hidden state.
        layers: the number of layers.
        dropout: the rate on each layer's output.
        cell: "lstm", "gru", or "rnn" for Elman's cell with tanh.

    Raises:
        ModelError: for a value out of range.
    """

    cell: str = "lstm"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("cell", self.cell, ("lstm", "gru", "rnn"))


@dataclass(frozen=True, kw_only=True)
class LinearRecurrentConfig(BlockConfig):
    """Blocks whose heads each keep a matrix S. The defaults are a DeltaNet of 54k parameters.

    Attributes:
        vocab_size: the number of tokens.
        num_classes: the number of logits.
        width: the size of the residual stream.
        layers: the number of blocks.
        dropout: the rate on the MLP's output.
        heads: the number of heads.
        head_size: the size of a query, key or value.
        mlp_width: the size of the MLP's hidden layer.
        mixer: "mamba2" for S <- a S + step k v^T, or "delta" for the delta rule,
            S <- (I - beta k k^T) S + beta k v^T.
        householders: how often a token applies the delta rule. More than 1 is DeltaProduct.
        negative: whether a transition can have eigenvalues down to -1: beta goes up to 2, or
            Mamba-2's a becomes 2 a - 1.
        gate: whether a token first multiplies S by a number from 0 to 1. Mamba-2 always does.
            None means that the delta rule does not.
        conv_width: the width of a causal depthwise convolution on queries, keys and values;
            0 for none.
        ngram_heads: with n, blocks also have n-gram heads of the orders 1 to n.
        ngram_block: the one block that has them, counted from 0. None means every block.

    Raises:
        ModelError: for a value out of range, or a setting that Mamba-2 does not have.
    """

    head_size: int = 16
    mixer: str = "delta"
    householders: int = 1
    negative: bool = False
    gate: bool | None = None
    conv_width: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("head_size", "householders"):
            require_count(name, getattr(self, name))
        require_count("conv_width", self.conv_width, least=0)
        require_choice("mixer", self.mixer, ("mamba2", "delta"))
        if self.gate is None:
            object.__setattr__(self, "gate", self.mixer == "mamba2")
        for name in ("negative", "gate"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ModelError(f"{name} must be True or False, not {value!r}.")
            object.__setattr__(self, name, bool(value))
        if self.mixer == "mamba2" and (self.householders > 1 or not self.gate):
            raise ModelError(
                "Mamba-2 has a gate and writes once a token, so it takes neither gate=False nor "
                "householders above 1. Those are settings of deltanet and deltaproduct."
            )
