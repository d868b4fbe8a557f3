"""The sizes and settings of the architectures."""

from dataclasses import dataclass, fields
from numbers import Integral, Real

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
class TransformerConfig(ModelConfig):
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

    Raises:
        ModelError: for a value out of range, or a width that the heads do not divide.
    """

    heads: int = 4
    mlp_width: int = 64
    position: str = "rope"
    max_length: int = 1024
    conv_width: int = 0
    init: str = "paper"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("heads", "mlp_width", "max_length"):
            require_count(name, getattr(self, name))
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
