"""The named models."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeGuard

from torch import nn

from seq_models._base.errors import require_choice
from seq_models._models.config import (
    MIXERS,
    DecoderConfig,
    LinearRecurrentConfig,
    RecurrentConfig,
    TransformerConfig,
)
from seq_models._models.decoder import Decoder, LinearRecurrent, Transformer
from seq_models._models.recurrent import Recurrent

BuiltIn = Decoder | Recurrent

ARCHITECTURES: dict[str, tuple[type[Any], type[Any]]] = {
    "transformer": (Transformer, TransformerConfig),
    "recurrent": (Recurrent, RecurrentConfig),
    "linear-recurrent": (LinearRecurrent, LinearRecurrentConfig),
    "decoder": (Decoder, DecoderConfig),
}

_PRESETS: dict[str, tuple[str, dict[str, object]]] = {
    "transformer-52k": ("transformer", {}),
    "conv-attention": ("transformer", {"layers": 1} | MIXERS["conv-attention"][1]),
    "lstm-68k": ("recurrent", {}),
    "lstm-531k": ("recurrent", {"width": 256, "layers": 1}),
    "rnn-68k": ("recurrent", {"width": 128, "cell": "rnn"}),
    "gru": ("recurrent", {"cell": "gru"}),
    "mamba2": ("linear-recurrent", {"mixer": "mamba2"}),
    "deltanet": ("linear-recurrent", {}),
    "deltaproduct": ("linear-recurrent", {"householders": 2, "width": 48, "mlp_width": 48}),
    "decoder": ("decoder", {}),
}

MODEL_NAMES = tuple(_PRESETS)


def is_built_in(model: nn.Module) -> TypeGuard[BuiltIn]:
    """False for a subclass, whose own forward must not be bypassed."""
    return any(type(model) is model_class for model_class, _ in ARCHITECTURES.values())


def construct(architecture: str, settings: Mapping[str, object], seed: int | None) -> BuiltIn:
    """A model from the name of its architecture and the fields of its config."""
    require_choice("architecture", architecture, tuple(ARCHITECTURES))
    model_class, config_class = ARCHITECTURES[architecture]
    known = tuple(field.name for field in fields(config_class) if field.init)
    for name in settings:
        require_choice(f"{architecture} setting", name, known)
    model: BuiltIn = model_class(config_class(**settings), seed=seed)
    return model


def build_model(
    name: str, *, vocab_size: int, num_classes: int, seed: int | None = None, **settings: object
) -> BuiltIn:
    """One of `MODEL_NAMES`, to call as `model(tokens, positions)`.

    Args:
        name: "transformer-52k", "conv-attention", "lstm-68k", "lstm-531k", "rnn-68k", "gru",
            "mamba2", "deltanet", "deltaproduct", or "decoder" with `mixers=`.
        vocab_size: the number of tokens. The paper's parameter counts are for 13.
        num_classes: the number of logits. The paper's counts are for 5.
        seed: decides the first weights. None means the run's seed within `train` or `seeded`, and
            0 elsewhere.
        **settings: fields of the model's config to change, as `layers=3`. See `DecoderConfig`.

    Raises:
        ModelError: for an unknown name or setting, or a value out of range.
    """
    require_choice("model", name, MODEL_NAMES)
    architecture, preset = _PRESETS[name]
    sizes = {"vocab_size": vocab_size, "num_classes": num_classes}
    return construct(architecture, preset | sizes | settings, seed)
