"""Saving and loading a model's weights."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from seq_models._base.errors import ModelError
from seq_models._base.names import Names, names_of, set_names
from seq_models._files import migrations
from seq_models._files.tensor_files import read_tensors, write_tensors
from seq_models._models.config import LinearRecurrentConfig
from seq_models._models.presets import ARCHITECTURES, construct, is_built_in

MODEL_FILE = "model.safetensors"


def describe(model: nn.Module) -> dict[str, Any]:
    """What rebuilds a built-in model; for a user's module or mixer, only its name."""
    if not is_built_in(model):
        return {"module": type(model).__qualname__}
    name = next(n for n, (_, kind) in ARCHITECTURES.items() if isinstance(model.config, kind))
    config = dict(vars(model.config))
    if name == "decoder":
        config["mixers"] = list(config.pop("_names"))
        return {"architecture": name, "config": config}
    return {"architecture": name, "config": migrations.stored_config(config)}


def adopt_variant(model: nn.Module, stored: Mapping[str, Any]) -> None:
    """A Mamba-2 that leaves `unit_keys` out becomes the variant that a file describes.

    The variants have the same weights, so the wrong one would take them and compute otherwise.
    """
    config, ours = stored.get("config"), getattr(model, "config", None)
    if not (isinstance(ours, LinearRecurrentConfig) and isinstance(config, Mapping)):
        return
    unit_keys = migrations.current_config(config).get("unit_keys")
    if ours.mixer == "mamba2" and ours.unit_keys is None:
        adopted = replace(ours, unit_keys=unit_keys)
        for module in model.modules():
            if vars(module).get("config") is ours:
                vars(module)["config"] = adopted
    elif ours.mixer == "mamba2" and ours.unit_keys != bool(unit_keys):
        raise ModelError(
            f"The stored Mamba-2 has unit_keys={bool(unit_keys)}, and this one does not. Leave the "
            "setting out to take the stored variant."
        )


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """A copy on the CPU of the parameters and buffers."""
    weights = {}
    for name, value in model.state_dict().items():
        if not isinstance(value, Tensor):
            raise ModelError(
                f"The model's state {name!r} is a {type(value).__name__}, and only tensors are "
                "stored. Keep it in a buffer."
            )
        weights[name] = value.detach().to("cpu", copy=True)
    return weights


def set_weights(model: nn.Module, weights: Mapping[str, Tensor], source: Path) -> None:
    """Load all of the weights, or refuse before touching any."""
    _require_fit(model, weights, source)
    model.load_state_dict(weights)


def _require_fit(model: nn.Module, weights: Mapping[str, Tensor], source: Path) -> None:
    wanted = {name: list(value.shape) for name, value in model.state_dict().items()}
    found = {name: list(value.shape) for name, value in weights.items()}
    for name in sorted(wanted | found):
        if wanted.get(name) != found.get(name):
            raise ModelError(
                f"{source} does not fit the model: {name!r} is {found.get(name, 'absent')} in the "
                f"file and {wanted.get(name, 'absent')} in the model."
            )


def save_model(model: nn.Module, path: str | os.PathLike[str]) -> None:
    """Write any module's parameters and buffers atomically, as one safetensors file.

    A built-in model's config goes into the file's header as JSON, and so do the names of the tokens
    and classes that any model was trained on.

    Raises:
        ModelError: if the path is a folder, or the module's state holds more than tensors.
        OSError: if the file cannot be written. An earlier file stays whole.
    """
    if Path(path).is_dir():
        raise ModelError(f"{path} is a folder. Name a file, such as {Path(path) / MODEL_FILE}.")
    write_model(Path(path), model, weights_of(model))


def write_model(path: Path, model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    write_tensors(path, "model", weights, describe(model) | {"names": names_of(model)._asdict()})


def load_model(path: str | os.PathLike[str], *, into: nn.Module | None = None) -> nn.Module:
    """Read a file of `save_model`, or the best weights in a run's checkpoint folder.

    Args:
        path: the file or the folder.
        into: the module that takes the weights. A built-in model needs none, unless it has a
            mixer of your own: it is rebuilt, on the CPU. No code is ever read from the file.

    Returns:
        The model, in evaluation mode.

    Raises:
        ModelError: if the file is missing, damaged, of a later format, or does not fit.
    """
    file = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    weights, record = read_tensors(file, "model")
    model = _rebuild(record, weights, file) if into is None else into
    try:
        names = Names(**{kind: tuple(names) for kind, names in record.get("names", {}).items()})
    except (TypeError, AttributeError) as error:
        raise ModelError(f"{file} has a bad vocabulary: {error}") from error
    _require_fit(model, weights, file)
    adopt_variant(model, record)
    model.load_state_dict(weights)
    set_names(model, names)
    return model.eval()


def _rebuild(record: dict[str, Any], weights: Mapping[str, Tensor], file: Path) -> nn.Module:
    config = record.get("config")
    mixers = config.get("mixers") if isinstance(config, dict) else None
    own = [m for m in mixers if str(m).startswith("<")] if isinstance(mixers, list) else []
    if own or "architecture" not in record:
        what = f"decoder with the mixer {own[0][1:-1]}" if own else record.get("module")
        raise ModelError(
            f"{file} holds the weights of a {what}, which is not a built-in model. "
            "Build one, and pass it as load_model(path, into=model)."
        )
    try:
        if record["config"]["layers"] > len(weights):
            raise ModelError("it has more layers than tensors.")
        with torch.device("meta"):  # a damaged size must not allocate anything
            model = construct(
                record["architecture"], migrations.current_config(record["config"]), 0
            )
    except (ModelError, KeyError, TypeError, RuntimeError) as error:
        raise ModelError(f"{file} has a bad config: {error}") from error
    _require_fit(model, weights, file)
    return model.to_empty(device="cpu")
