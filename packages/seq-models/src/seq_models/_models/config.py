"""The sizes and settings of the architectures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

import numpy as np
from torch import nn

from seq_models._base.errors import ModelError, require_choice, require_count, require_number

MakeMixer = Callable[[int], nn.Module]
_MOST_STATE = 1 << 22  # floats of a block for one sequence, which training keeps every 16 tokens


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """What every architecture has."""

    vocab_size: int
    num_classes: int
    width: int = 64
    layers: int = 2
    dropout: float = 0.0

    def __post_init__(self) -> None:
        self._require_counts("vocab_size", "num_classes", "width", "layers")
        require_number("dropout", self.dropout, most=0.99)
        for name, value in vars(self).items():  # numpy's scalars do not go into JSON
            if isinstance(value, bool | np.bool_):
                vars(self)[name] = bool(value)
            elif isinstance(value, Real):
                vars(self)[name] = int(value) if isinstance(value, Integral) else float(value)

    def _require_counts(self, *names: str, least: int = 1) -> None:
        for name in names:
            require_count(name, getattr(self, name), least)


@dataclass(frozen=True, kw_only=True)
class RecurrentConfig(ModelConfig):
    """A stack of recurrent layers. The defaults are the paper's 68k LSTM.

    `cell` is "lstm", "gru", or "rnn" for Elman's cell with tanh. `dropout` acts on each layer's
    output. The other settings are as in `DecoderConfig`.
    """

    cell: str = "lstm"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("cell", self.cell, ("lstm", "gru", "rnn"))


@dataclass(frozen=True, kw_only=True)
class BlockConfig(ModelConfig):
    """What every decoder has."""

    heads: int = 4
    mlp_width: int = 64
    ngram_heads: int = 0
    ngram_block: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_counts("heads", "mlp_width")
        if isinstance(self.ngram_heads, list | tuple):
            raise ModelError(
                f"ngram_heads is the highest order, not {self.ngram_heads!r}. "
                "For heads of the orders 1, 2 and 3, write ngram_heads=3."
            )
        self._require_counts("ngram_heads", least=0)
        if self.ngram_block is not None:
            self._require_counts("ngram_block", least=0)
            if self.ngram_block >= self.layers:
                raise ModelError(
                    f"ngram_block is {self.ngram_block}, but the blocks are numbered from 0 to "
                    f"{self.layers - 1}. Lower it, or raise layers."
                )

    def _pattern(self) -> list["BlockConfig | MakeMixer"]:
        """The mixers that the blocks take in turn: a built-in one's settings, or a user's own."""
        return [self]


@dataclass(frozen=True, kw_only=True)
class TransformerConfig(BlockConfig):
    """A `DecoderConfig` for attention alone. The defaults are the paper's 52k model."""

    position: str = "rope"
    max_length: int = 1024
    conv_width: int = 0
    init: str = "paper"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_counts("max_length")
        self._require_counts("conv_width", least=0)
        require_choice("position", self.position, ("rope", "learned", "none"))
        require_choice("init", self.init, ("paper", "shared"))
        unit = self.heads * (2 if self.position == "rope" else 1)
        if self.width % unit:
            raise ModelError(
                f"width {self.width} does not split into {self.heads} heads with position "
                f"{self.position!r}. Use a multiple of {unit}."
            )


@dataclass(frozen=True, kw_only=True)
class LinearRecurrentConfig(BlockConfig):
    """A `DecoderConfig` for one linear recurrence. The defaults are a DeltaNet of 54k parameters.

    `mixer` is "mamba2" for S <- a S + step k v^T, or "delta" for the delta rule,
    S <- (I - beta k k^T) S + beta k v^T.
    """

    head_size: int = 16
    mixer: str = "delta"
    householders: int = 1
    negative: bool = False
    gate: bool | None = None
    conv_width: int = 4
    unit_keys: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_counts("head_size", "householders")
        self._require_counts("conv_width", least=0)
        require_choice("mixer", self.mixer, ("mamba2", "delta"))
        if self.gate is None:
            vars(self)["gate"] = self.mixer == "mamba2"
        for name in ("negative", "gate", "unit_keys")[: 2 if self.unit_keys is None else 3]:
            if not isinstance(value := getattr(self, name), bool):
                raise ModelError(f"{name} must be True or False, not {value!r}.")
        if self.mixer == "mamba2" and (self.householders > 1 or not self.gate):
            raise ModelError(
                "Mamba-2 has a gate and writes once a token, so it takes neither gate=False nor "
                "householders above 1. Those are settings of deltanet and deltaproduct."
            )
        if self.mixer == "delta" and self.unit_keys is not None:
            raise ModelError("The delta rule always has unit keys. unit_keys is for mamba2 alone.")
        if (state := self.heads * self.head_size**2) > _MOST_STATE:
            raise ModelError(
                f"The state is too large: {self.heads} heads with head_size={self.head_size} keep "
                f"{state:,} numbers for each sequence, and the limit is {_MOST_STATE:,}."
            )


MIXERS: dict[str, tuple[type[BlockConfig], dict[str, Any]]] = {
    "attention": (TransformerConfig, {}),
    "conv-attention": (TransformerConfig, {"position": "none", "conv_width": 4}),
    "mamba2": (LinearRecurrentConfig, {"mixer": "mamba2"}),
    "deltanet": (LinearRecurrentConfig, {}),
    "deltaproduct": (LinearRecurrentConfig, {"householders": 2}),
}
MIXER_NAMES = tuple(MIXERS)


@dataclass(frozen=True, kw_only=True)
class DecoderConfig(BlockConfig):
    """Blocks with any mixers. A setting that is None keeps each built-in mixer's own default.

    Attributes:
        vocab_size: the number of tokens.
        num_classes: the number of logits.
        mixers: one for each block. Each is one of `MIXER_NAMES`, or a function or class that takes
            the width and returns a causal module from [B, T, width] to [B, T, width].
        repeats: how often that list of blocks is repeated.
        layers: the number of blocks, which may be given in place of `repeats`.
        width: the size of the residual stream.
        mlp_width: the size of the MLP's hidden layer.
        dropout: the rate on attention weights and on the MLP's output.
        heads: the number of heads of a built-in mixer.
        conv_width: that of a causal convolution on queries, keys and values; 0 for none.
        ngram_heads: with n, blocks also have n-gram heads of the orders 1 to n.
        ngram_block: the one block that has them, counted from 0. None means every block.
        position: "rope" or "none" within attention, or "learned" and added to the embedding.
        max_length: how many positions a learned code has. The other codes have no limit.
        init: the first embeddings. "paper" is N(0, 0.02²). "shared" is N(0, 1), plus one such
            vector for all tokens. None is "paper" for attention alone, and otherwise N(0, 1).
        head_size: the size of a linear recurrence's query, key or value.
        householders: how often a token applies the delta rule. More than 1 is DeltaProduct.
        negative: whether a linear recurrence's transition can have eigenvalues down to -1.
        gate: whether the delta rule's state decays before each token.
        unit_keys: whether Mamba-2 scales B and C to length 1, which its paper does not.

    Raises:
        ModelError: for a value out of range, or a setting that none of the mixers has.
    """

    # Each run may bring a lambda of its own, so configs are compared by the mixers' names.
    mixers: Sequence[str | MakeMixer] = field(default=("attention",), compare=False)
    _names: tuple[str, ...] = field(default=(), init=False, repr=False)
    repeats: int = 1
    layers: int = 0
    conv_width: int | None = None
    position: str | None = None
    max_length: int = 1024
    init: str | None = None
    head_size: int | None = None
    householders: int | None = None
    negative: bool | None = None
    gate: bool | None = None
    unit_keys: bool | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.mixers, list | tuple) or not self.mixers:
            raise ModelError(f"mixers must be a list such as ['attention'], not {self.mixers!r}.")
        self._require_counts("repeats", "max_length")
        self._require_counts("layers", least=0)
        count = len(self.mixers)
        layers = self.layers or count * self.repeats
        if layers % count or self.repeats not in (1, layers // count):
            raise ModelError(f"layers={layers} is not {count} mixers times repeats. Give repeats.")
        mixers, names = tuple(self.mixers), tuple(map(_name_of, self.mixers))
        vars(self).update(mixers=mixers, _names=names, layers=layers, repeats=layers // count)
        super().__post_init__()
        require_choice("position", self.position or "none", ("rope", "learned", "none"))
        require_choice("init", self.init or "paper", ("paper", "shared"))
        used = {name for m in self._pattern() if isinstance(m, BlockConfig) for name in vars(m)}
        used |= {"init"} if self.position == "rope" else {"init", "position"}
        for unused in (f.name for f in fields(self) if f.default is None and f.name not in used):
            if getattr(self, unused) is not None and unused != "ngram_block":
                raise ModelError(f"None of the mixers {', '.join(names)} has the setting {unused}.")

    def _pattern(self) -> list[BlockConfig | MakeMixer]:
        return [self._of(mixer) if isinstance(mixer, str) else mixer for mixer in self.mixers]

    def _of(self, mixer: str) -> BlockConfig:
        kind, preset = MIXERS[mixer]
        own = {f.name: vars(self).get(f.name) for f in fields(kind)}
        own["unit_keys"] = self.unit_keys if mixer == "mamba2" else None
        return kind(**preset | {name: value for name, value in own.items() if value is not None})


def _name_of(mixer: object) -> str:
    """What a file stores of a mixer. A user's own stands in angle brackets."""
    if isinstance(mixer, str):
        require_choice("mixer", mixer, MIXER_NAMES)
        return mixer
    if isinstance(mixer, nn.Module) or not callable(mixer):
        raise ModelError(
            f"mixers holds an object of the type {type(mixer).__name__}. Each block needs a module "
            "of its own, so give a name, or a class or function that takes the width."
        )
    return f"<{getattr(getattr(mixer, 'func', mixer), '__name__', type(mixer).__name__)}>"
