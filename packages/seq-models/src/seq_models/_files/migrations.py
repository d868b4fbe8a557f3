"""All that adapts the files of earlier releases."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

CLASSIFIER_TRAINING = "classifier training"

# Settings that came after version 0.1.0, with the values that it behaved as. A file leaves them
# out at those values, so that a training of that version is still the same training.
_LATER_SETTINGS = {
    "init": "paper",
    "ngram_heads": 0,
    "ngram_block": None,
    "schedule": "constant",
    "warmup_steps": 0,
    "max_steps": None,
    "validate_every": None,
}


def without_later_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    later = _LATER_SETTINGS
    return {
        key: value for key, value in settings.items() if key not in later or value != later[key]
    }


def stored_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Up to version 0.3 every linear recurrence had unit keys, and files did not say so."""
    stored = without_later_defaults(config)
    if stored.get("mixer") == "delta" or stored.get("unit_keys"):
        del stored["unit_keys"]
    return stored


def current_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    return ({"unit_keys": True} if stored.get("mixer") == "mamba2" else {}) | dict(stored)


def as_training_state(
    tensors: Mapping[str, Tensor], record: Mapping[str, Any]
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """A classifier's checkpoint of version 0.1, which has only each epoch's mean training loss."""
    epochs, settings = record["epochs"], record["identity"]

    def column(name: str) -> Tensor:
        return torch.tensor([epoch[name] for epoch in epochs], dtype=torch.float64)

    losses = column("train_loss").repeat_interleave(epochs[0]["step"])
    state = {
        "best/vector": tensors["best"],
        "stage0/losses": losses,
        "stage0/accuracies": torch.full_like(losses, torch.nan),
        "stage0/validation_losses": column("validation_loss"),
        "stage0/validation_accuracies": column("validation_accuracy"),
    }
    goal = settings["stop_accuracy"]
    reached = goal is not None and epochs[-1]["validation_accuracy"] >= goal
    finished = reached or len(epochs) >= settings["epochs"]
    if not finished:
        state["latest/vector"] = tensors["weights"]
        state["adamw/moments"] = torch.stack([tensors["mean"], tensors["square"]])
    return state, {"stage": int(finished), "stages_begun": 1, "failure": None, "backend": {}}
